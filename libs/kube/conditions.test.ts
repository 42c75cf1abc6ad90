import { expect, test } from "vitest";
import { condition, someOf } from "./conditions.js";

const THEN = "2030-01-01T00:00:00Z";
const NOW = "2030-06-01T12:00:00Z";
const object = {
  metadata: { generation: 3 },
  status: { conditions: [{ type: "Ready", status: "True", reason: "Old", lastTransitionTime: THEN }] },
};

test.for([
  ["Ready", true, "True", THEN],
  ["Ready", false, "False", NOW],
  ["Served", true, "True", NOW],
])("%s, when %s, is %s since %s", ([type, ok, status, lastTransitionTime]) => {
  const verdict = { ok, reason: "New", message: "x".repeat(5000) };
  expect(condition(object, type, verdict, Date.parse(NOW) + 999)).toEqual({
    type,
    status,
    reason: "New",
    message: "x".repeat(4096),
    observedGeneration: 3,
    lastTransitionTime,
  });
});

test.for([
  ["", ""],
  ["abcde", "a b c d e"],
  ["abcdefg", "a b c d e (and 2 more)"],
])("the items of %j are listed as %j", ([items, text]) => {
  expect(someOf(items.split(""))).toBe(text);
});
