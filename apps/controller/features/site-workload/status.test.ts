import { expect, test } from "vitest";
import { Problem } from "./problem.js";
import { summarize } from "./status.js";

const workload = { metadata: { name: "web" }, spec: { siteSelector: {}, overrides: [{ sites: ["shop", "shpo"] }] } };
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

test("a site without a node is named as the cause", () =>
  expect(summarize(workload, [{ ...at({}), empty: true }]).verdicts.Ready.message).toBe(
    "Waiting for shop (the site has no node).",
  ));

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
