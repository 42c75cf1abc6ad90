import { expect, test } from "vitest";
import { timestamp } from "#kube/conditions";
import { DRAIN_STARTED, drainSecondsOf, podsInTheWay, progressOf, startOf, verbOf } from "./drain.js";
import { UPGRADE_LABEL } from "./upgrade-objects.js";

const NOW = 1_000_000;
const ownedBy = (kind) => ({ ownerReferences: [{ kind, controller: true }] });
const deleted = (seconds) => ({ deletionTimestamp: timestamp(NOW - seconds * 1000) });

test.each([
  ["an unmanaged pod", {}, "True", "Running", true],
  ["a ReplicaSet's", ownedBy("ReplicaSet"), "True", "Pending", true],
  ["a DaemonSet's", ownedBy("DaemonSet"), "True", "Running", false],
  ["a mirror pod", { annotations: { "kubernetes.io/config.mirror": "" } }, "True", "Running", false],
  ["the upgrade pod", { namespace: "a-upgrade", labels: { [UPGRADE_LABEL]: "a-upgrade" } }, "True", "Running", false],
  ["a finished pod", {}, "True", "Succeeded", false],
  ["one that is slow to stop", deleted(301), "True", "Running", true],
  ["one on a node that has just gone silent", deleted(299), "Unknown", "Running", true],
  ["one that a silent node never stops", deleted(301), "Unknown", "Running", false],
  ["one not yet evicted from a silent node", {}, "Unknown", "Running", true],
])("in the way: %s", (_name, metadata, status, phase, want) => {
  const node = { status: { conditions: [{ type: "Ready", status }] } };
  const pod = { metadata: { name: "p", namespace: "default", ...metadata }, status: { phase } };
  expect(podsInTheWay(node, [pod], NOW)).toHaveLength(Number(want));
});

test.each([
  [{}, Infinity],
  [{ deletion: { nodeDrainTimeoutSeconds: 0 } }, Infinity],
  [{ deletion: { nodeDrainTimeoutSeconds: 90 } }, 90],
  [{ nodeDrainTimeout: "0s" }, Infinity],
  [{ nodeDrainTimeout: "1m30s" }, 90],
])("the timeout of %j", (spec, seconds) => expect(drainSecondsOf({ spec })).toBe(seconds));

test.each([
  ["is kept for its request", `${timestamp(5000)} drain-1`, 5000],
  ["begins again for another", `${timestamp(5000)} drain-0`, NOW],
  ["cannot be in the future", `${timestamp(NOW * 2)} drain-1`, NOW],
  ["must be a time", "soon drain-1", NOW],
])("the start %s", (_name, note, at) => {
  expect(startOf({ metadata: { annotations: { [DRAIN_STARTED]: note } } }, "drain-1", NOW).at).toBe(at);
});

test.each([
  [0, Infinity, "Draining", 250],
  [3_600_000, Infinity, "Draining", 10_000],
  [59_900, 60, "Draining", 100],
  [60_000, 60, "Failed", 10_000],
])("after %d ms of %d s", (elapsed, limit, state, retryMs) => {
  const message = expect.stringContaining("waiting for a/z (its budget), a/b");
  const left = [{ pod: "a/b" }, { pod: "a/z", refusal: "its budget" }];
  expect(progressOf(left, elapsed, limit)).toEqual({ state, retryMs, message });
});

test.each([
  ["drain-a-b", "drain"],
  [" Uncordon\n", "uncordon"],
  ["drained-1", "drained"],
])("the verb of %j", (request, verb) => expect(verbOf(request)).toBe(verb));
