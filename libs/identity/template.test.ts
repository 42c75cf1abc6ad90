import { expect, test } from "vitest";
import { checkTemplate, fillTemplate, OPTIONAL_TEMPLATE } from "./template.js";

test.each([
  ["metal://{nodename}", "{nodename} is not one of {nodeName}, {systemUUID}"],
  ["metal://{constructor}", "is not one of"],
  ["metal://{nodeName", "brace"],
  ["{nodeName}", "provider://name"],
  ["metal://rack 1/{nodeName}", "without spaces"],
  [" ", "provider://name"],
])("%s is refused", (template, cause) => expect(() => checkTemplate(template)).toThrow(cause));

test("values stay one part of the ID", () => {
  const template = checkTemplate(" metal://{nodeName}/{serial}\r\n");
  expect(fillTemplate(template, { nodeName: "a", serial: "C/N $& 7" })).toEqual({
    providerID: "metal://a/C%2FN%20%24%26%207",
  });
});

test.each([
  ["serial", undefined, "has no {serial}"],
  ["serial", "To Be Filled By O.E.M.", "placeholder"],
  ["serial", "0123456789", "placeholder"],
  ["serial", "0000", "placeholder"],
  ["serial", " x".repeat(128), "longer than"],
  ["machineID", "uninitialized", "placeholder"],
  ["systemUUID", "ffffffff-ffff-ffff-ffff-ffffffffffff", "placeholder"],
  ["systemUUID", "00020003-0004-0005-0006-000700080009", "placeholder"],
])("{%s} of %s gives no ID", (name, value, cause) => {
  expect(fillTemplate(`metal://{${name}}`, { [name]: value })).toEqual({ problem: expect.stringContaining(cause) });
});

test.each([
  ["", true],
  [" metal://rack1/{nodeName} ", true],
  ["openstack://{serial}/{machineID}/{systemUUID}", true],
  ["metal://{nodename}", false],
  ["metal://{nodeName", false],
  ["rack1/{nodeName}", false],
  ["metal://rack 1/{nodeName}", false],
  ["metal://rack\t1", false],
  ["metal://büro/{nodeName}", false],
  ["metal:// ", false],
  [" ", false],
  ["metal://!z|~/{nodeName}\r\n", true],
])("the chart's schema takes %j: %s", (template, taken) => {
  expect(OPTIONAL_TEMPLATE.test(template)).toBe(taken);
});
