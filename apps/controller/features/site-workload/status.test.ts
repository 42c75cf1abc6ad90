import { expect, test } from "vitest";
import { trim } from "./children.js";
import { Problem } from "./problem.js";
import { summarize } from "./status.js";

const workload = {
  metadata: { name: "web", namespace: "tills" },
  spec: { siteSelector: {}, overrides: [{ sites: ["shop", "shpo"] }] },
};
const done = { observedGeneration: 2, replicas: 2, updatedReplicas: 2, availableReplicas: 2 };
const at = (status, replicas = 2) => ({
  site: "shop",
  selected: true,
  child: { metadata: { name: "web--shop", generation: 2 }, spec: { replicas }, status },
});

test.each([
  ["rolled out", at(done), 1, 1, "Ready"],
  ["scaled to nothing", at({ observedGeneration: 2 }, 0), 1, 1, "Ready"],
  ["not yet seen", at({ ...done, observedGeneration: 1 }), 1, 0, "Progressing"],
  ["with an old pod left", at({ ...done, replicas: 3 }), 1, 0, "Progressing"],
  ["short of a pod", at({ ...done, availableReplicas: 1 }), 0, 1, "Progressing"],
  ["on its last good spec", { ...at(done), problem: new Problem("Refused", "no") }, 1, 0, "Refused"],
])("a site that is %s", (_name, outcome, readySites, updatedSites, reason) =>
  expect(summarize(workload, [outcome])).toMatchObject({
    fields: { readySites, updatedSites },
    verdicts: { Ready: { reason } },
  }),
);

const moving = { type: "Progressing", status: "True", reason: "ReplicaSetUpdated", message: "progressing" };
const late = { type: "Progressing", status: "False", reason: "ProgressDeadlineExceeded", message: "timed out" };
const quota = { type: "ReplicaFailure", status: "True", reason: "FailedCreate", message: "exceeded quota" };
const saying = (conditions, status) => {
  const outcome = at({ ...done, availableReplicas: 0, conditions, ...status });
  return { ...outcome, child: trim(outcome.child) };
};
const LABELS = "-n tills -l berth.dev/workload=web,berth.dev/site=shop --show-events";
const LOOK = `To see why at shop: kubectl describe replicasets,pods ${LABELS}`;
const TIMED_OUT = "ProgressDeadlineExceeded: timed out";

test.each([
  ["is starting", saying([moving]), "Progressing", "pods unavailable", LOOK],
  ["is past its deadline", saying([late]), "Stalled", TIMED_OUT, LOOK],
  ["is so with its old pods up", saying([late], { replicas: 3, availableReplicas: 2 }), "Stalled", TIMED_OUT, LOOK],
  ["cannot make a pod", saying([late, quota]), "Stalled", "FailedCreate: exceeded quota", LOOK],
  [
    "was stuck before its last edit",
    saying([late], { observedGeneration: 1 }),
    "Progressing",
    "pods unavailable",
    LOOK,
  ],
  [
    "has no node",
    { ...saying([late]), empty: true },
    "Progressing",
    "the site has no node",
    "To give shop a node: kubectl label node NODE berth.dev/site=shop",
  ],
])("a Deployment that %s", (_name, outcome, reason, words, next) =>
  expect(summarize(workload, [outcome]).verdicts.Ready).toEqual({
    ok: false,
    reason,
    message: `Waiting for shop (Deployment web--shop: ${words}). ${next}`,
  }),
);

test("a StatefulSet is named as one", () =>
  expect(summarize({ ...workload, spec: { statefulSet: {} } }, [saying([])]).verdicts.Ready.message).toBe(
    `Waiting for shop (StatefulSet web--shop: pods unavailable). To see why at shop: kubectl describe statefulsets,pods ${LABELS}`,
  ));

test("a stalled site comes before those that are only slow", () => {
  const slow = Array.from({ length: 9 }, (_, n) => ({ ...saying([moving]), site: `a${n}` }));
  expect(summarize(workload, [...slow, saying([late])]).verdicts.Ready.message).toMatch(
    /^Waiting for shop .* \(and 7 more\)\. To see why at shop: /,
  );
});

test("an override's misspelt site is pointed out", () =>
  expect(summarize(workload, [at(done)]).verdicts.Synced.message).toContain("not selected: shpo."));

test("5,000 failures make a small status, whatever their order", () => {
  const problem = new Problem("Refused", "x".repeat(100_000));
  const outcomes = Array.from({ length: 5000 }, (_, n) => ({ site: `site-${n}`, selected: true, problem }));
  const share = summarize(workload, outcomes);
  expect(share.fields.failedSites).toBe(5000);
  expect(JSON.stringify(share).length).toBeLessThan(12_000);
  expect(summarize(workload, outcomes.toReversed())).toEqual(share);
});
