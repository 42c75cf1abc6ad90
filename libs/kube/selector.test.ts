import { expect, test } from "vitest";
import { matches } from "./selector.js";

const where = (key, operator, ...values) => ({ matchExpressions: [{ key, operator, values }] });

test.for([
  [undefined, true],
  [{}, true],
  [{ matchLabels: { zone: "a", edge: "" } }, true],
  [{ matchLabels: { zone: "a", rack: "" } }, false],
  [where("zone", "In", "a", "b"), true],
  [where("rack", "In", ""), false],
  [where("zone", "NotIn", "a"), false],
  [where("rack", "NotIn", "a"), true],
  [where("edge", "Exists"), true],
  [where("constructor", "Exists"), false],
  [where("edge", "DoesNotExist"), false],
  [where("rack", "DoesNotExist"), true],
  [{ matchLabels: { zone: "b" }, ...where("edge", "Exists") }, false],
])("%j is %s", ([selector, expected]) => {
  expect(matches(selector, { zone: "a", edge: "" })).toBe(expected);
});
