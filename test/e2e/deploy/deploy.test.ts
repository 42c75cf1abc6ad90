import { writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { describe, expect, test } from "vitest";
import { VirtualMachineNetworkConfig as Claim, IPBlock, IPPool, NodeState } from "#api/kinds";
import { ALLOW_DELETION_ANNOTATION } from "#api/names";
import { DaemonSet } from "#kube/apps";
import { Lease, Node, ServiceAccount } from "#kube/kinds";
import { clientOf } from "#sandbox/client";
import { eventually } from "#sandbox/eventually";
import { BERTH_NAMESPACE } from "#sandbox/identities";
import { scratchFolder } from "#sandbox/isolation";
import { parseManifests } from "#sandbox/objects";
import { ROOT } from "../../../scripts/bundle.js";
import { ruleFile } from "../../../scripts/monitoring/alerts.js";
import { dashboard } from "../../../scripts/monitoring/dashboard.js";
import { findClusterTool } from "../../cluster/runner/tools.js";
import { useCluster } from "../../harness/cluster.js";
import { finish, kubectlFor } from "../../harness/kubectl.js";
import { cannotRun } from "../../harness/needs.js";
import { addressOf, claim, mac, pool } from "../../harness/objects.js";

const cluster = await useCluster();
const kubectl = kubectlFor(cluster);
const forbidden = (message = /./) => ({ code: 403, message: expect.stringMatching(message) });

const needsHelm = () => findClusterTool("helm") ?? cannotRun("needs helm, on the PATH or from `npm run test:cluster`");

function helm(...args) {
  return finish([
    needsHelm(),
    "template",
    "berth",
    join(ROOT, "deploy/chart"),
    `--namespace=${BERTH_NAMESPACE}`,
    "--kube-version=1.34.0",
    ...args,
  ]);
}
const rendered = async (...args) => parseManifests((await helm(...args)).output);
const named = (objects, kind, name = "berth-controller") =>
  objects.find((object) => object.kind === kind && object.metadata.name === name);

test("the API server accepts the kustomize base", async () => {
  const output = await kubectl(
    `apply --server-side --force-conflicts --dry-run=server -k ${join(ROOT, "deploy/manifests")}`,
  );
  expect(output).toContain("daemonset.apps/berth-agent serverside-applied");
  expect(output).not.toMatch(/error|invalid/i);
});

function expectStaticPods({ containers: [{ env, volumeMounts }], volumes }) {
  const { name } = volumes.find(({ hostPath }) => hostPath.path === "/etc/kubernetes/manifests");
  const { mountPath } = volumeMounts.find((mount) => mount.name === name);
  expect(env).toContainEqual({ name: "BERTH_STATIC_POD_DIR", value: mountPath });
}

test("a kustomize component turns static pods on", async () => {
  const overlay = scratchFolder("overlay");
  const from = (path) => [relative(overlay, join(ROOT, "deploy", path))];
  const kustomization = { resources: from("manifests"), components: from("components/static-pod-set") };
  writeFileSync(join(overlay, "kustomization.yaml"), JSON.stringify(kustomization));
  const objects = parseManifests(await kubectl(`kustomize ${overlay}`));
  expectStaticPods(named(objects, "DaemonSet", "berth-agent").spec.template.spec);
  expect(named(objects, "Deployment").spec.template.spec.containers[0].args.at(-1)).toContain(",static-pod-set");
  expect(named(objects, "ClusterRoleBinding", "berth-controller-static-pod-set")).toBeDefined();
});

test("by default the controller may write only berth's own kinds and Events, and reads no Secret or Pod", async () => {
  const { rules } = named(await rendered(), "ClusterRole", "berth-controller");
  const foreign = rules.filter(({ apiGroups }) => apiGroups[0] !== "berth.dev");
  const written = foreign.filter(({ verbs }) => verbs.some((verb) => !["get", "list", "watch"].includes(verb)));
  expect(written.flatMap((rule) => rule.resources)).toEqual(["events"]);
  expect(foreign.flatMap((rule) => rule.resources).join()).not.toMatch(/secrets|pods/);
});

test("the chart grants nothing for a controller that is off, and refuses a misspelt value", async () => {
  const resources = (objects) => named(objects, "ClusterRole").rules.flatMap((rule) => rule.resources);
  expect(resources(await rendered())).toContain("virtualmachines");
  expect(resources(await rendered("--set=controllers.kubevirt=false"))).not.toContain("virtualmachines");
  expect(await helm("--set=agent.tolerations=3,controller.replica=1")).toMatchObject({
    code: 1,
    output: expect.stringMatching(/replica/),
  });
});

test("the chart refuses a provider ID template that the agent would", async () => {
  expect(await helm("--set-literal=agent.providerIdTemplate=metal://rack 1/{nodeName}")).toMatchObject({
    code: 1,
    output: expect.stringMatching(/agent.providerIdTemplate/),
  });
});

describe("with the chart's controller", () => {
  const key = `${BERTH_NAMESPACE}/berth-agent`;
  const container = async () => (await cluster.get(DaemonSet, key)).spec.template.spec.containers[0];
  let controller;

  /** Runs the controller with the chart's own arguments and RBAC. */
  async function install(...values) {
    await controller?.stop();
    const objects = await rendered(...values);
    await cluster.identities.controller();
    await cluster.apply(...objects.filter(({ kind }) => !["Deployment", "CustomResourceDefinition"].includes(kind)));
    const { args } = named(objects, "Deployment").spec.template.spec.containers[0];
    controller = await cluster.startController({ flags: ["--no-agent=false", ...args] });
  }

  test("the DaemonSet follows the values, is repaired, and belongs to its account", async () => {
    const template = `metal://"a":[b],#{nodeName}`;
    await install(`--set-literal=agent.providerIdTemplate=${template}`, "--set=agent.image=agent:1");
    await eventually(async () =>
      expect((await container()).env).toContainEqual({ name: "BERTH_PROVIDER_ID_TEMPLATE", value: template }),
    );
    const { metadata } = await cluster.get(ServiceAccount, key);
    expect((await cluster.get(DaemonSet, key)).metadata.ownerReferences).toMatchObject([{ uid: metadata.uid }]);

    await kubectl(`-n ${BERTH_NAMESPACE} set image daemonset/berth-agent agent=other`);
    await eventually(async () => expect((await container()).image).toBe("agent:1"));

    await install("--set=agent.image=agent:1");
    await eventually(async () => expect(JSON.stringify(await container())).not.toContain("metal"));
  });

  test("one value mounts the static pods' folder, and one has berth roll the agents out", async () => {
    needsHelm();
    expect(JSON.stringify(await cluster.get(DaemonSet, key))).not.toMatch(/static.pod/i);
    await install("--set=controllers.static-pod-set=true,agent.rollout=Manual");
    await eventually(async () => {
      const { metadata, spec } = await cluster.get(DaemonSet, key);
      expect([metadata.annotations["berth.dev/rollout"], spec.updateStrategy.type]).toEqual(["Manual", "OnDelete"]);
      expectStaticPods(spec.template.spec);
    });
    for (const name of ["static-pod-set", "daemonset-rollout"]) await controller.process.printed(`"${name}"`);
  });

  test("a pool in use is deleted only once it is annotated", async () => {
    needsHelm();
    await cluster.apply(pool("lab"), pool("idle"), claim("web", mac(1)));
    await addressOf(cluster, "web");
    const tryDeleting = () => kubectl("delete bpool lab --dry-run=server");
    await eventually(async () =>
      expect(await tryDeleting()).toContain(`kubectl annotate bpool -n default lab ${ALLOW_DELETION_ANNOTATION}=true`),
    );
    await cluster.delete(IPPool, "idle");
    await kubectl(`annotate bpool lab ${ALLOW_DELETION_ANNOTATION}=true`);
    await cluster.delete(IPPool, "lab");
  });

  test("an agent writes only its own node's objects, and reads no Node or Secret", async () => {
    needsHelm();
    await Promise.all(["a", "b"].map((name) => cluster.client.apply(Node, { metadata: { name } })));
    const agent = clientOf(await cluster.identities.agent("a"));
    const report = (name) => agent.patch(NodeState, { name }, { status: { segments: [] } }, { subresource: "status" });
    const renew = (name) =>
      agent.apply(Lease, {
        metadata: { name, namespace: BERTH_NAMESPACE, labels: { "berth.dev/agent": "true" } },
        spec: {},
      });
    await eventually(() => report("a"));
    await renew("a");
    await eventually(() => expect(report("b")).rejects.toMatchObject(forbidden(/bound to a/)));
    await expect(renew("berth-controller")).rejects.toMatchObject(forbidden(/bound to a/));
    await expect(agent.patch(NodeState, { name: "a" }, { spec: {} })).rejects.toMatchObject(forbidden());
    for (const plural of ["nodes", "secrets"])
      await expect(agent.request("GET", `/api/v1/${plural}`)).rejects.toMatchObject(forbidden());

    await cluster.delete(Node, "a");
    await eventually(async () =>
      expect(await cluster.client.get(Lease, { name: "a", namespace: BERTH_NAMESPACE })).toBeUndefined(),
    );
  });
});

test("a tenant's role edits claims, but not their status, pools or blocks", async () => {
  await cluster.identities.controller();
  const tenant = clientOf(await cluster.identities.serviceAccount("tenant", "berth-edit"));
  await eventually(() => tenant.create(Claim, claim("mine", mac(2))));
  const ref = { namespace: "default", name: "mine" };
  await expect(tenant.patch(Claim, ref, { status: {} }, { subresource: "status" })).rejects.toMatchObject(forbidden());
  await expect(tenant.create(IPPool, pool("mine"))).rejects.toMatchObject(forbidden());
  await expect(tenant.patch(IPBlock, ref, {})).rejects.toMatchObject(forbidden());
});

test("the chart's monitoring objects carry the labels, and the rules and the dashboard unchanged", async () => {
  const on = ["podMonitor", "alerts", "dashboard"].map((name) => `--set=monitoring.${name}=true`);
  const objects = await rendered(...on, "--set=monitoring.labels.team=net");
  expect(objects.filter(({ metadata }) => metadata.labels?.team === "net")).toHaveLength(4);
  expect(named(objects, "PodMonitor").spec.selector).toEqual(named(objects, "Deployment").spec.selector);
  expect(named(objects, "PrometheusRule", "berth").spec).toEqual(ruleFile);
  expect(JSON.parse(named(objects, "ConfigMap", "berth-dashboard").data["berth.json"])).toEqual(dashboard);
});
