import fc from "fast-check";
import { expect, test } from "vitest";
import { timestamp } from "#kube/conditions";
import { namespaceOf, POD_VERSION } from "./upgrade-objects.js";
import {
  CURRENT_VERSION,
  goalOf,
  IN_PROGRESS,
  MAX_UNAVAILABLE,
  planUpgrade,
  STOPPED,
  TARGET_VERSION,
  TURNS,
  turnsOf,
} from "./upgrade-plan.js";
import { nextStep } from "./upgrade-step.js";

const NOW = 10_000_000;
const annotated = (short, name = "x") => ({
  metadata: { name, annotations: Object.fromEntries(Object.entries(short).map(([k, v]) => [`berth.dev/${k}`, v])) },
});
const nodeWith = ({ offlineFor, ...annotations }) => {
  const status = offlineFor ? "Unknown" : "True";
  const lastTransitionTime = timestamp(NOW - (offlineFor ?? 0) * 60_000);
  return { ...annotated(annotations), status: { conditions: [{ type: "Ready", status, lastTransitionTime }] } };
};
const setWith = (annotations) => ({ metadata: { annotations: { [CURRENT_VERSION]: "v1", ...annotations } } });

const ordered = { desiredConfig: "v2" };
const updated = { currentConfig: "v2" };
const done = { ...ordered, ...updated, state: "Done" };
const degraded = { state: "Degraded", reason: "disk\n\u001b[2Jfull" };

/** Each host is its Machine's and its Node's annotations. They are named a, b, c. */
function plan(hosts, turns, nodes = 1, version = "v2") {
  const all = hosts.map(([machine = {}, node = {}], n) => ({
    machine: annotated(machine, hosts.length > 26 ? `m${n}` : String.fromCodePoint(97 + n)),
    node: node ? nodeWith(node) : undefined,
  }));
  return planUpgrade(setWith({ [TURNS]: turns }), { version, budget: { nodes } }, all, NOW).annotations;
}

test.each([
  ["begins with the budget", [[], [], []], undefined, 2, "v2:a,b"],
  ["does not overrun a short list", [[], []], undefined, 10, "v2:a,b"],
  ["passes over a node that is not Ready", [[{}, { offlineFor: 1 }], []], undefined, 1, "v2:b"],
  ["and a Machine with no Node", [[{}, null], []], undefined, 1, "v2:b"],
  ["counts a turn that no other cache shows yet", [[], []], "v2:b", 1, "v2:b"],
  ["counts a node that reboots", [[ordered, { offlineFor: 14 }], []], "v2:a", 1, "v2:a"],
  ["goes on without one that stays away", [[ordered, { offlineFor: 16 }], []], "v2:a", 1, "v2:a,b"],
  ["takes no Node's word for being done", [[{}, done], []], undefined, 1, "v2:a"],
  ["nor for having a turn", [[], [{}, ordered]], undefined, 1, "v2:a"],
  ["passes a finished turn on", [[updated], []], "v2:a", 1, "v2:b"],
  ["takes a drained node first", [[], [{}, { desiredDrain: "drain-1" }]], undefined, 1, "v2:b"],
  ["redirects a node that failed at an older target", [[], [{ desiredConfig: "v0" }, degraded]], "v0:b", 1, "v2:b"],
  ["is not halted by an offline node's old failure", [[{}, { ...degraded, offlineFor: 1 }], []], undefined, 1, "v2:b"],
  ["forgets a Machine that is gone", [[]], "v2:z", 1, "v2:a"],
])("%s", (_name, hosts, turns, budget, want) => {
  expect(plan(hosts, turns, budget)).toMatchObject({ [TURNS]: want, [STOPPED]: undefined });
});

test.each([
  ["a (disk [2Jfull)", [[ordered, degraded], []], "v2:a"],
  ["b (disk [2Jfull)", [[], [{}, degraded]], undefined],
  ["a (too slow)", [[ordered, { drainState: "Failed", drainMessage: "too slow" }], []], "v2:a"],
])("halts on %s", (cause, hosts, turns) => {
  expect(plan(hosts, turns, 5)).toEqual({ [TURNS]: turns, [STOPPED]: expect.stringContaining(cause) });
});

test("is complete only when every Machine is", () => {
  expect(plan([[updated], [updated, { offlineFor: 1 }]], "v2:a")).toEqual({ [CURRENT_VERSION]: "v2" });
  expect(plan([[updated], [{}, { offlineFor: 1 }]], "v2:a")).toEqual({
    [IN_PROGRESS]: "1 of 2 Machines are at v2. Left to catch up: b (not Ready).",
  });
});

test("going back touches only the Machines that had left", () => {
  expect(plan([[], [updated], [ordered]], "v2:c", 5, "v1")[TURNS]).toBe("v1:b,c");
});

test("at most 500 go at once", () => {
  expect(turnsOf(setWith(plan(Array(600).fill([]), undefined, 600))).machines.size).toBe(500);
});

test("whatever Ready nodes say of themselves, the turns stay within the budget", () => {
  const says = fc.constantFrom({}, ordered, done, degraded, { desiredDrain: "drain-1" });
  const rounds = fc.array(fc.array(says, { minLength: 6, maxLength: 6 }), { maxLength: 5 });
  const holds = (all, budget) => {
    let turns;
    return all.every((nodes) => {
      turns = plan(
        nodes.map((node) => [{}, node]),
        turns,
        budget,
      )[TURNS];
      return (turnsOf(setWith({ [TURNS]: turns }))?.machines.size ?? 0) <= budget;
    });
  };
  expect(fc.check(fc.property(rounds, fc.integer({ min: 1, max: 4 }), holds), { seed: 1 }).counterexample).toBeNull();
});

const wrong = (key) => ({ problem: expect.stringContaining(key) });

test.each([
  [{}, undefined],
  [{ [TARGET_VERSION]: "v1" }, undefined],
  [
    { [TARGET_VERSION]: "v1", [IN_PROGRESS]: "…" },
    { version: "v1", budget: { nodes: 1 } },
  ],
  [
    { [TARGET_VERSION]: " v2\n", [MAX_UNAVAILABLE]: "10 %" },
    { version: "v2", budget: { percent: 10 } },
  ],
  [{ [TARGET_VERSION]: "../v2" }, wrong(TARGET_VERSION)],
  [{ [TARGET_VERSION]: "v2", [MAX_UNAVAILABLE]: "0" }, wrong(MAX_UNAVAILABLE)],
])("the goal of %j", (annotations, goal) => expect(goalOf(setWith(annotations))).toEqual(goal));

const pod = (phase, ageMs = 60_000, version = "v2") => ({
  metadata: { annotations: { [POD_VERSION]: version }, creationTimestamp: timestamp(NOW - ageMs) },
  status: { phase },
});

test.each([
  ["orders the Node", {}, {}, undefined, "annotateNode"],
  ["wipes what it claimed beforehand", {}, done, undefined, "annotateNode"],
  ["records the order", {}, ordered, undefined, "annotateMachine"],
  ["makes the pod", ordered, ordered, undefined, "createPod"],
  ["never updates it", ordered, ordered, pod("Running"), "wait"],
  ["replaces one that failed", ordered, ordered, pod("Failed"), "deletePod"],
  ["or ended without a report", ordered, ordered, pod("Succeeded"), "deletePod"],
  ["but not in a tight loop", ordered, ordered, pod("Failed", 1000), "wait"],
  ["keeps a Degraded node's", ordered, { ...ordered, ...degraded }, pod("Failed"), "wait"],
  ["stops an older version's first", { desiredConfig: "v0" }, {}, pod("Running", 0, "v0"), "deletePod"],
  ["waits for Ready", ordered, { ...done, offlineFor: 1 }, pod("Succeeded"), "wait"],
  ["waits for the uncordon", ordered, { ...done, desiredDrain: "uncordon-1" }, pod("Succeeded"), "wait"],
  [
    "and for it to be asked for",
    ordered,
    { ...done, desiredDrain: "drain", lastAppliedDrain: "drain" },
    undefined,
    "wait",
  ],
  ["records the result", ordered, done, pod("Running"), "annotateMachine"],
  ["removes the pod", updated, done, pod("Running"), "deletePod"],
])("a node's step: %s", (_name, machine, node, present, step) => {
  expect(nextStep("v2", annotated(machine), nodeWith(node), present, NOW).do).toBe(step);
});

test("every set has a valid namespace of its own", () => {
  const names = ["a.b", "a-b", "a".repeat(100), "a".repeat(101)].map(namespaceOf);
  expect(new Set(names).size).toBe(4);
  for (const name of names) expect(name).toMatch(/^[-a-z0-9]{1,55}-upgrade$/);
});
