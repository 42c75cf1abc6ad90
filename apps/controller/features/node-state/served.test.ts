import { expect, test } from "vitest";
import { servedVerdict } from "./served.js";

const able = (node) => ({ node, alive: true, able: true, port: { ready: true } });
const dead = (node) => ({ node, alive: false, able: false, port: { ready: true } });
const starting = (node) => ({ node, alive: true, able: false });
const portless = (node) => ({ ...starting(node), port: { ready: false, message: "br0 does not exist." } });
const warning = { reason: "InvalidOption", message: "An option is not sent." };

test.for([
  ["NoNodes", false, [], [], /nodeSelector/],
  ["NoAgent", false, [dead("b"), dead("a")], [], /Node a, b: no agent is running/],
  ["NoPort", false, [portless("a"), dead("b")], [], /Node a: br0 does not exist\. Node b: no agent/],
  ["Starting", false, [starting("a"), portless("b")], [], /Waiting/],
  ["Served", true, [able("a"), starting("b")], [], /^DHCP is being answered\.$/],
  [
    "PartlyServed",
    true,
    [able("a"), portless("b")],
    [warning],
    /Node b: br0 does not exist\. An option is not sent\.$/,
  ],
  ["PartlyServed", true, [able("z"), ..."abcdefg".split("").map(dead)], [], /a, b, c, d, e \(and 2 more\)/],
  ["InvalidOption", true, [able("a")], [warning], /An option/],
])("%s is %s", ([reason, ok, members, warnings, message]) => {
  expect(servedVerdict(members, warnings)).toEqual({ ok, reason, message: expect.stringMatching(message) });
});
