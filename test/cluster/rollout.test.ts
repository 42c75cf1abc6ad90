import { beforeAll, expect, test } from "vitest";
import { Node } from "#kube/kinds";
import { DaemonSet, MODE_ANNOTATION } from "#rollout/daemonset";
import { SET_LABEL, StaticPodSet } from "#rollout/static-kinds";
import { eventually } from "#sandbox/eventually";
import { program } from "../harness/programs.js";
import { rolloutReaches, staticPodSet } from "../harness/rollout.js";
import { isReady, useBed } from "./bed/bed.js";
import { BUSYBOX_IMAGE } from "./bed/node-config.js";

const MANIFESTS = "/etc/kubernetes/manifests";
const KUBELET = { config: { nodeLeaseDurationSeconds: 4 } };
const QUICK = { terminationGracePeriodSeconds: 1 };

const bed = await useBed({
  berthImages: false,
  controllerManagerFlags: ["--node-monitor-grace-period=8s", "--node-monitor-period=1s"],
});
const { cluster } = bed;
let a, b, c;

const container = (version, more) => ({ image: BUSYBOX_IMAGE, env: [{ name: "VERSION", value: version }], ...more });

/** By node, the version of each pod that is Ready. */
async function serving(selector) {
  const pods = (await bed.pods(selector)).filter((pod) => isReady(pod) && !pod.metadata.deletionTimestamp);
  return Object.fromEntries(pods.map(({ spec }) => [spec.nodeName, spec.containers[0].env[0].value]));
}
const serves = (selector, wanted) =>
  eventually(async () => expect(await serving(selector)).toEqual(wanted), { timeoutMs: 90_000, intervalMs: 200 });

beforeAll(async () => {
  await cluster.installCrds();
  [a, b, c] = await Promise.all([
    ...["a", "b", "c"].map((name) => bed.addNode(name, KUBELET)),
    cluster.startController({
      flags: ["--no-leader-election", "--controllers=node-state,daemonset-rollout,static-pod-set"],
    }),
  ]);
  for (const node of [b, c]) {
    const { kubeconfig } = await cluster.identities.agent(node.name);
    const flags = [`--kubeconfig=${kubeconfig}`, "--namespace=berth-system", `--static-pod-dir=${MANIFESTS}`];
    // Beside the kubelet, to see its folder.
    node.services.set("agent", node.spawn([process.execPath, await program("berth-agent"), ...flags]));
    await cluster.patch(Node, node.name, { metadata: { labels: { static: "yes" } } });
  }
});

test.concurrent("a DaemonSet's rollout finishes around an offline node, which catches up on its return", async () => {
  const labels = { app: "till" };
  const apply = (version) =>
    cluster.client.apply(DaemonSet, {
      metadata: { name: "till", namespace: "default", annotations: { [MODE_ANNOTATION]: "Auto" } },
      spec: {
        selector: { matchLabels: labels },
        updateStrategy: { type: "OnDelete" },
        template: { metadata: { labels }, spec: { ...QUICK, containers: [container(version, { name: "main" })] } },
      },
    });
  await apply("1");
  await serves("app=till", { a: "1", b: "1", c: "1" });

  await a.machine.cutManagement();
  await serves("app=till", { b: "1", c: "1" });
  await apply("2");
  const seen = [];
  await eventually(async () => {
    seen.push(await serving("app=till"));
    expect(seen.at(-1)).toEqual({ b: "2", c: "2" });
  });
  expect(seen).not.toContainEqual({});
  const left = (await bed.pods("app=till")).find(({ spec }) => spec.nodeName === "a");
  expect([left.spec.containers[0].env[0].value, left.metadata.deletionTimestamp]).toEqual(["1", undefined]);

  await a.machine.restoreManagement();
  await serves("app=till", { a: "2", b: "2", c: "2" });
});

test.concurrent("a static pod is installed, upgraded, rolled back and removed", async () => {
  const nodeSelector = { matchLabels: { static: "yes" } };
  const apply = (main, spec) => cluster.apply(staticPodSet("proxy", main, { nodeSelector, ...spec }, QUICK));
  await apply(container("1"), { maxUnavailable: 2 });
  await serves(SET_LABEL, { b: "1", c: "1" });
  await apply(container("2"));
  await serves(SET_LABEL, { b: "2", c: "2" });
  await rolloutReaches(cluster, "proxy", "Complete");
  const onC = async () => (await bed.pods(SET_LABEL)).find(({ spec }) => spec.nodeName === "c").metadata.uid;
  const untouched = await onC();

  await apply(container("3", { image: "localhost/missing:1", imagePullPolicy: "Never" }));
  expect((await rolloutReaches(cluster, "proxy", "Halted")).message).toMatch(
    /on b \(container main: ErrImageNeverPull/,
  );
  await serves(SET_LABEL, { b: "2", c: "2" });
  expect(await onC()).toBe(untouched);

  await cluster.delete(StaticPodSet, "proxy");
  await serves(SET_LABEL, {});
  expect(await b.run("ls", "-A", MANIFESTS)).toMatch(/^\.keep\s*$/);
});
