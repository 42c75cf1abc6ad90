import { expect, test } from "vitest";
import { decide, SETTLE_MS } from "./decide.js";

const END = 1_000_000;
const says = (result, steady = true) => ({ result, steady, askedAt: 100 });

test.each([
  ["holds with no witness", [], undefined, END - 1, "NoWitness", END],
  ["releases when the time is up", [says("Heard")], "Heard", END, "Expired", undefined],
  ["holds if one hears it", [says("Missed"), says("Heard")], undefined, 200, "Heard", END],
  ["waits for every answer", [says("Missed"), says(undefined)], undefined, 200, "Asking", END],
  ["releases if all miss it", [says("Missed"), says("Missed")], undefined, 200, "Missed", END],
  ["counts no agent off its network", [says("NoInterface")], undefined, 200, "NoWitness", END],
  ["does not wait for such an agent", [says("NoInterface"), says("Missed")], undefined, 200, "Missed", END],
  ["doubts a witness that has just returned", [says("Missed", false)], undefined, 200, "Asking", 100 + SETTLE_MS],
  ["believes it in the end", [says("Missed", false)], "Asking", 100 + SETTLE_MS, "Missed", END],
  ["believes it beside a steady one", [says("Missed", false), says("Missed")], undefined, 200, "Missed", END],
  ["stays released when the witnesses go", [], "Missed", 200, "Missed", END],
  ["holds again once it is heard", [says("Heard")], "Missed", 200, "Heard", END],
  ["holds again if holdFor has grown", [], "Expired", 200, "NoWitness", END],
])("%s", (_name, witnesses, before, now, state, recheckAt) => {
  expect(decide({ since: 0, holdMs: END, witnesses, before }, now)).toEqual({ state, recheckAt });
});
