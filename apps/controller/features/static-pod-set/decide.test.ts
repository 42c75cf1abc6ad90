import { expect, test } from "vitest";
import { timestamp } from "#kube/conditions";
import { ATTEMPT_ANNOTATION } from "#rollout/static-kinds";
import { decide } from "./decide.js";
import { staticProblems } from "./manifest.js";

const ready = (status, since = 0) => ({
  conditions: [{ type: "Ready", status, lastTransitionTime: timestamp(since) }],
});
const node = (name, status = "True") => ({ metadata: { name }, status: ready(status) });
const mirror = (attempt, status) => ({ metadata: { annotations: { [ATTEMPT_ANNOTATION]: attempt } }, status });
const setWith = (spec, metadata) => ({
  metadata: { name: "s", ...metadata },
  spec: { template: { spec: {} }, ...spec },
});

const NOW = 60_000;
const offline = node("a", "Unknown");
const old = { report: { state: "Installed", attempt: "old" }, pod: mirror("old", ready("True")) };
const ordered = { ...old, order: { name: "s", install: { attempt: "new" } } };
const trying = (state, pod) => ({ report: { state, attempt: "new" }, pod });
const elsewhere = setWith({ nodeSelector: { matchLabels: { no: "match" } } });

function wordFor(order) {
  if (order?.verdict) return order.verdict.failure ? "roll back" : "confirm";
  return order && (order.remove ? "remove" : order.install ? "install" : "keep");
}

test.each([
  ["an outdated node", setWith(), old, "install"],
  ["one that is not approved", setWith({ rollout: "Manual" }), old, "keep"],
  ["one that goes offline before it begins", setWith(), { ...ordered, node: offline }, "keep"],
  ["a pod that works", setWith(), trying("Trying", mirror("new", ready("True"))), "confirm"],
  ["one only just Ready, though late", setWith(), trying("Overdue", mirror("new", ready("True", NOW))), "install"],
  ["the earlier pod's mirror", setWith(), trying("Trying", old.pod), "install"],
  ["an overdue pod", setWith(), trying("Overdue", mirror("new", ready("False"))), "roll back"],
  ["the same, with its kubelet away", setWith(), { ...trying("Overdue"), node: offline }, "keep"],
  ["a node that leaves the selector", elsewhere, ordered, "remove"],
  ["one never seen to match", elsewhere, old, undefined],
  ["a deleted set", setWith({}, { deletionTimestamp: "now" }), old, "remove"],
  ["a set not restored yet", undefined, ordered, "keep"],
  ["a removal not answered yet", undefined, { order: { remove: true } }, "remove"],
  ["one that is", undefined, { order: { remove: true }, report: { state: "Removed" } }, undefined],
])("%s", (_name, set, host, wanted) => {
  expect(wordFor(decide("s", set, "new", [{ node: node("a"), ...host }], NOW).orders.get("a"))).toBe(wanted);
});

test("a failure withdraws the orders that have not been begun", () => {
  const failed = { ...old, report: { ...old.report, failed: { attempt: "new", message: "no" } } };
  const hosts = [failed, ordered].map((host, i) => ({ ...host, node: node(`n${i}`) }));
  const { orders } = decide("s", setWith({ maxUnavailable: 2 }), "new", hosts, NOW);
  expect([...orders.values()].map(wordFor)).toEqual(["keep", "keep"]);
});

test.each([
  [{ serviceAccountName: "x" }, /serviceAccountName: .* a service account/],
  [{ imagePullSecrets: [{ name: "x" }] }, /imagePullSecrets\[0]: .* a Secret/],
  [{ initContainers: [{ envFrom: [{ configMapRef: {} }] }] }, /initContainers\[0].envFrom\[0].configMapRef: /],
  [{ volumes: [{ projected: { sources: [{ serviceAccountToken: {} }] } }] }, /a service account/],
  [{ volumes: [{ persistentVolumeClaim: {} }] }, /a claim/],
  [{ nodeName: "a" }, /spec.nodeSelector/],
  [{ restartPolicy: "Never" }, /must be Always/],
  [{ hostname: "x".repeat(70_000) }, /the limit is 65536/],
  [
    { imagePullSecrets: [], serviceAccountName: "", nodeSelector: { secret: "yes" }, volumes: [{ hostPath: {} }] },
    /^$/,
  ],
])("template %#", (spec, wanted) => expect(staticProblems(setWith({ template: { spec } })).join()).toMatch(wanted));
