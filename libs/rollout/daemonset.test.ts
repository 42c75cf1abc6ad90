import { expect, test } from "vitest";
import { timestamp } from "#kube/conditions";
import { surveyDaemonSet } from "./daemonset.js";
import { barringTaint, selects } from "./placement.js";
import { HASH_LABEL } from "./pods.js";
import { approvedNodes, parseBudget } from "./policy.js";

const at = (seconds) => timestamp(seconds * 1000);
const ready = (status, since) => ({ conditions: [{ type: "Ready", status, lastTransitionTime: at(since) }] });
const node = (status = "True", since = 0, taints = []) => ({
  metadata: { name: "a", labels: { cores: "8" } },
  spec: { taints },
  status: ready(status, since),
});
const pod = (hash, status, metadata) => ({
  metadata: { labels: { [HASH_LABEL]: hash }, ...metadata },
  spec: { nodeName: "a" },
  status,
});
const terms = (...nodeSelectorTerms) => ({
  affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } },
});
const isNamed = (name) => ({ matchFields: [{ key: "metadata.name", operator: "In", values: [name] }] });
const cores = (operator, value) => ({ matchExpressions: [{ key: "cores", operator, values: [value] }] });
const ranFrom = (seconds) => ({ containerStatuses: [{ ready: true, state: { running: { startedAt: at(seconds) } } }] });
const TAINT = { key: "edge", value: "x", effect: "NoSchedule" };
const leaving = pod("old", ready("True", 0), { deletionTimestamp: at(110) });

// The revision dates from second 100, it is now second 200, and minReadySeconds is 30.
test.each([
  ["an old pod", node(), [pod("old", ready("True", 0))], "Outdated"],
  ["a pod that is leaving", node(), [leaving], "Updating"],
  ["the gap before its replacement", node(), [], "Updating"],
  ["an old pod not yet scheduled", node(), [{ ...pod("old"), spec: terms(isNamed("a")) }], "Outdated"],
  ["a new pod that is only just Ready", node(), [pod("new", ready("True", 180))], "Updating"],
  ["one Ready for long enough", node(), [pod("new", ready("True", 170))], "Updated"],
  ["a node lost after its pod had worked", node("Unknown", 150), [pod("new", ranFrom(110))], "Updated offline"],
  ["one lost sooner", node("Unknown", 130), [pod("new", ranFrom(110))], "Updating offline"],
  ["one lost in an earlier rollout", node("Unknown", 50), [leaving], "Outdated offline"],
  ["a taint that would bar the replacement", node("True", 0, [TAINT]), [pod("old")], "Outdated offline"],
  ["a tainted node without a pod", node("True", 0, [TAINT]), [], ""],
])("%s", (_name, one, pods, wanted) => {
  const set = { metadata: {}, spec: { minReadySeconds: 30, template: { spec: {} } } };
  const seen = { policy: {}, revision: { hash: "new", since: 100_000 }, nodes: [one], pods, now: 200_000 };
  const { members } = surveyDaemonSet(set, seen);
  expect(members.map(({ progress, online }) => progress + (online ? "" : " offline")).join()).toBe(wanted);
});

test.each([
  [{ nodeSelector: { cores: "4" } }, false],
  [{ nodeName: "b" }, false],
  [terms(isNamed("b"), cores("Gt", "4")), true],
  [terms({ ...isNamed("a"), ...cores("Lt", "8") }), false],
  [terms({}), false],
])("%j selects the node: %s", (placement, wanted) => expect(selects(placement, node())).toBe(wanted));

test.each([
  [TAINT, { tolerations: [{ key: "edge", value: "x" }] }, false],
  [TAINT, { tolerations: [{ key: "edge" }] }, true],
  [TAINT, { tolerations: [{ operator: "Exists", effect: "NoExecute" }] }, true],
  [{ ...TAINT, effect: "PreferNoSchedule" }, {}, false],
  [{ ...TAINT, key: "node.kubernetes.io/unschedulable" }, {}, false],
  [{ ...TAINT, key: "node.kubernetes.io/network-unavailable" }, { hostNetwork: true }, false],
])("%j bars %j: %s", (taint, placement, wanted) =>
  expect(barringTaint(placement, node("True", 0, [taint])) !== undefined).toBe(wanted),
);

test("budgets and approvals are read as people type them", () => {
  expect([" 3 ", "25 %", undefined].map(parseBudget)).toEqual([{ nodes: 3 }, { percent: 25 }, { percent: 10 }]);
  expect(["0", "0%", "101%", "-1", "1.5", ""].filter(parseBudget)).toEqual([]);
  const metadata = { annotations: { "berth.dev/approved": " V2: Node-A,\r\n b " } };
  expect([...approvedNodes(metadata, "v2")]).toEqual(["node-a", "b"]);
  expect([...approvedNodes(metadata, "v3")]).toEqual([]);
});
