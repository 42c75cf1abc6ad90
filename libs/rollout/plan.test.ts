import fc from "fast-check";
import { expect, test } from "vitest";
import { planRollout } from "./plan.js";
import { describePlan, describeStaticPlan, isFault } from "./verdict.js";

const PROGRESS = { old: "Outdated", updating: "Updating", new: "Updated", failed: "Failed" };

/** Nodes a, b, c..., each given as words. */
const members = (text) =>
  text.split(", ").map((words, i) => ({
    name: String.fromCharCode(97 + i),
    progress: PROGRESS[words.split(" ")[0]],
    online: !words.includes("offline"),
    down: words.includes("down"),
    approved: !words.includes("unapproved"),
  }));

test.each([
  ["starts as many as the budget allows", "old, old, old", 2, "ab", "Progressing"],
  ["counts those under way", "updating, old, old", 2, "b", "Progressing"],
  ["goes around an offline node", "old offline down, old, old", 1, "b", "Progressing"],
  ["ends without it", "old offline, new, new", 1, "", "NodesOffline"],
  ["does not wait for an updated node that is offline", "new offline down, new", 1, "", "Complete"],
  ["goes around one lost in mid-update", "updating offline, old", 1, "b", "Progressing"],
  ["suspects a revision that loses two", "updating offline, updating offline, old", 1, "", "NodesLost"],
  ["unless it has worked", "updating offline, updating offline, old, new", 1, "c", "Progressing"],
  ["counts an updated node that is down", "new down, old", 1, "", "BudgetSpent"],
  ["repairs before it disturbs", "old, old down, old", 1, "b", "Progressing"],
  ["repairs within the budget", "old down, old down, old down", 2, "ab", "Progressing"],
  ["gives a bad revision to no node that is briefly down", "updating, old down", 1, "", "Progressing"],
  ["halts on a failure", "failed, old down, old", 3, "", "Halted"],
  ["even if that node is offline", "failed offline, old", 3, "", "Halted"],
  ["waits for approval", "old unapproved, old, old unapproved down", 3, "b", "Progressing"],
  ["says so", "old unapproved, new, old offline", 1, "", "AwaitingApproval"],
  ["counts an unapproved node that is down", "old unapproved down, old", 1, "", "BudgetSpent"],
  ["rounds a share up", "old, old, old", "34%", "ab", "Progressing"],
  ["takes a share of the online nodes", "old, old, old offline, old offline", "50%", "a", "Progressing"],
])("%s", (_name, text, size, next, reason) => {
  const budget = typeof size === "number" ? { nodes: size } : { percent: Number.parseInt(size, 10) };
  const plan = planRollout(members(text), budget);
  expect([plan.next.join(""), describePlan(plan).reason]).toEqual([next, reason]);
});

test.each([
  ["a DaemonSet with no node", describePlan, [], true, "NoNodes"],
  ["a StaticPodSet with no node", describeStaticPlan, [], false, "NoNodes"],
  ["a StaticPodSet whose only node is offline", describeStaticPlan, members("old offline"), true, "NodesOffline"],
])("%s", (_name, describe, all, ok, reason) => {
  const verdict = describe(planRollout(all, { nodes: 1 }));
  expect([verdict.ok, verdict.reason, isFault(verdict)]).toEqual([ok, reason, !ok]);
});

const RUNS = { seed: 10, numRuns: 300 };
const anyBudget = fc.integer({ min: 1, max: 4 }).map((nodes) => ({ nodes }));
const anyMembers = fc
  .array(
    fc.record({
      progress: fc.constantFrom("Outdated", "Outdated", "Outdated", "Updating", "Updated"),
      online: fc.boolean(),
      down: fc.boolean(),
      approved: fc.boolean(),
    }),
    { maxLength: 12 },
  )
  .map((all) => all.map((member, i) => ({ ...member, name: `n${i}` })));

test("a plan takes only nodes that it may, whatever their order, and asks for no more once begun", () => {
  const holds = (all, budget) => {
    const { next } = planRollout(all, budget);
    expect(planRollout(all.toReversed(), budget).next).toEqual(next);
    const chosen = all.filter(({ name }) => next.includes(name));
    for (const one of chosen) expect(one).toMatchObject({ online: true, approved: true, progress: "Outdated" });

    const after = all.map((one) => (chosen.includes(one) ? { ...one, progress: "Updating" } : one));
    const unavailable = after.filter(({ online, down, progress }) => online && (down || progress === "Updating"));
    if (chosen.some(({ down }) => !down)) expect(unavailable.length).toBeLessThanOrEqual(budget.nodes);
    expect(planRollout(after, budget).next).toEqual([]);
  };
  fc.assert(fc.property(anyMembers, anyBudget, holds), RUNS);
});

const fleet = () => members(Array(10).fill("old").join(", "));
const anyEvents = fc.array(fc.tuple(fc.nat(9), fc.constantFrom("online", "down")), { maxLength: 40 });

function step(all, budget) {
  const { next } = planRollout(all, budget);
  const begun = all.filter(({ name }) => next.includes(name));
  for (const one of begun) one.progress = "Updating";
  return begun;
}

test.each([
  ["never works", {}, 0],
  ["takes its node offline", { online: false }, 1],
])("a revision that %s stops at the budget, however the other nodes flap", (_name, effect, chance) => {
  const holds = (budget, events) => {
    const all = fleet();
    for (const [i, field] of events) {
      for (const one of step(all, budget)) Object.assign(one, effect);
      if (all[i].progress === "Outdated") all[i][field] = !all[i][field];
    }
    expect(all.filter(({ progress }) => progress !== "Outdated").length).toBeLessThanOrEqual(budget.nodes + chance);
  };
  fc.assert(fc.property(anyBudget, anyEvents, holds), RUNS);
});

test("a revision that works reaches every online node, and the others when they return", () => {
  const holds = (budget, events) => {
    const all = fleet();
    const finish = () => {
      for (const one of all)
        if (one.online && one.progress === "Updating") Object.assign(one, { progress: "Updated", down: false });
    };
    const settle = () => {
      do finish();
      while (step(all, budget).length > 0);
    };
    for (const [i, field] of events) {
      step(all, budget);
      if (field === "online" || all[i].progress === "Outdated") all[i][field] = !all[i][field];
      finish();
    }
    settle();
    expect(all.filter(({ online, progress }) => online && progress !== "Updated")).toEqual([]);
    for (const one of all) one.online = true;
    settle();
    expect(describePlan(planRollout(all, budget)).reason).toBe("Complete");
  };
  fc.assert(fc.property(anyBudget, anyEvents, holds), RUNS);
});
