import { expect, test } from "vitest";
import { chooseSpeakers } from "./speakers.js";

/** `a1` is node a in zone 1; a capital is a node that is not able. */
const candidates = (text) =>
  text.split(" ").map(([name, zone]) => ({ node: name.toLowerCase(), zone, able: name === name.toLowerCase() }));

test.for([
  ["nobody is able", "", "A B", ""],
  ["a lone node speaks", "", "a B", "a"],
  ["incumbents stay, in order", "cb", "a b c d", "cb"],
  ["the second moves up", "ab", "A b c", "bc"],
  ["an unable speaker stays until it can be replaced", "ab", "A b", "ba"],
  ["both stay when all are silent", "ab", "A B C", "ab"],
  ["a node that is gone is dropped", "ab", "b", "b"],
  ["the second comes from another zone", "a", "a1 b1 c1 d2", "ad"],
  ["the second gives way to another zone", "ab", "a1 b1 c2", "ac"],
  ["but not to an unable node there", "ab", "a1 b1 C2", "ab"],
])("%s", ([, incumbents, nodes, expected]) => {
  expect(chooseSpeakers("default/lab", incumbents.split(""), candidates(nodes)).join("")).toBe(expected);
});

test("pools spread over the nodes, whatever order those come in", () => {
  const nodes = candidates("a b c d");
  const choose = (list) => Array.from({ length: 40 }, (_, i) => chooseSpeakers(`pool-${i}`, [], list));
  expect(choose(nodes.toReversed())).toEqual(choose(nodes));
  expect(new Set(choose(nodes).map(([first]) => first)).size).toBe(4);
});
