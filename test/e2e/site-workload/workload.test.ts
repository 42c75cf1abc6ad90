import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { crds } from "#api/crds";
import { findCondition } from "#kube/conditions";
import { CustomResourceDefinition, Event } from "#kube/kinds";
import { clientOf } from "#sandbox/client";
import { eventually } from "#sandbox/eventually";
import { SITE_LABEL, Site } from "#sites/kinds";
import { SiteWorkload } from "#sites/workload";
import { Deployments, Services, StatefulSets } from "../../../apps/controller/features/site-workload/children.js";
import { childName, WORKLOAD_KEY } from "../../../apps/controller/features/site-workload/names.js";
import { ROOT } from "../../../scripts/bundle.js";
import { receivedAfter, useCluster, writesBy } from "../../harness/cluster.js";
import { comesToFail } from "../../harness/refusal.js";
import { podsOf, workload } from "../../harness/workloads.js";

const cluster = await useCluster({ audit: true });
const { client } = cluster;
const controller = await cluster.startController({ flags: ["--no-leader-election", "--controllers=yurtappset"] });

const service = { ports: [{ port: 80 }] };
const addSite = (name, group, spec = {}, labels = {}) =>
  client.apply(Site, { metadata: { name, labels: { group, ...labels } }, spec });
const addSites = (group, ...suffixes) => Promise.all(suffixes.map((suffix) => addSite(group + suffix, group)));
/** A workload for the group of its own name. */
const apply = (name, spec) => client.apply(SiteWorkload, workload(name, { matchLabels: { group: name } }, spec));
const sees = (kind, key, check) =>
  eventually(async () => {
    const object = await cluster.get(kind, key);
    check(object);
    return object;
  });
const has = (kind, key, wanted) => sees(kind, key, (object) => expect(object).toMatchObject(wanted));
const gone = (kind, key) => comesToFail(() => cluster.get(kind, key), "there is no");
const shows = (name, reason, status = {}) =>
  sees(SiteWorkload, name, (object) => {
    expect(object.status).toMatchObject({ observedGeneration: object.metadata.generation, ...status });
    expect(findCondition(object, "Ready").reason).toBe(reason);
  });
const containerOf = ({ spec }) => spec.template.spec.containers[0];
const imageOf = async (name) => containerOf(await cluster.get(Deployments, name)).image;

/** What kube-controller-manager would say. */
async function report(kind, name, status = {}) {
  const { metadata, spec } = await sees(kind, name, () => {});
  const counts = ["replicas", "updatedReplicas", "readyReplicas", "availableReplicas"].map((key) => [
    key,
    spec.replicas,
  ]);
  const all = { ...Object.fromEntries(counts), observedGeneration: metadata.generation, ...status };
  await client.patch(kind, metadata, { status: all }, { subresource: "status" });
}

test("nothing but SiteWorkloads is read until there is one", async () => {
  const asked = () => cluster.api.requests().filter(({ user }) => user.username === controller.user);
  await eventually(() => asked().length > 0);
  expect(new Set(asked().map(({ objectRef }) => objectRef.resource))).toEqual(new Set(["siteworkloads"]));
});

describe.concurrent("a SiteWorkload", () => {
  test("follows sites as they come and go, and sums up their readiness", async () => {
    await apply("a", { service, overrides: [{ sites: ["a2"], replicas: 3, images: { main: "app:canary" } }] });
    await shows("a", "NoSites", { sites: 0 });
    await addSite("a1", "a", { taints: [{ key: "edge", value: "yes", effect: "NoSchedule" }] });
    await addSite("a2", "a");
    const labels = { [WORKLOAD_KEY]: "a", [SITE_LABEL]: "a1" };
    const tolerations = [{ key: "edge", operator: "Exists", effect: "NoSchedule" }];
    const { metadata } = await shows("a", "Progressing", { sites: 2, readySites: 0 });
    await has(Deployments, "a--a1", {
      metadata: { ownerReferences: [{ uid: metadata.uid }] },
      spec: {
        selector: { matchLabels: labels },
        template: { spec: { nodeSelector: { [SITE_LABEL]: "a1" }, tolerations } },
      },
    });
    await has(Services, "a--a1", { spec: { type: "ClusterIP", selector: labels } });
    await has(Deployments, "a--a2", { spec: { replicas: 3 } });
    expect(await imageOf("a--a2")).toBe("app:canary");

    await report(Deployments, "a--a1");
    const conditions = [{ type: "Progressing", status: "False", reason: "ProgressDeadlineExceeded", message: "late" }];
    await report(Deployments, "a--a2", { availableReplicas: 2, conditions });
    const stalled = await shows("a", "Stalled", { readySites: 1 });
    expect(findCondition(stalled, "Ready").message).toMatch(
      /^Waiting for a2 \(Deployment a--a2: ProgressDeadlineExceeded: late\)\. .* kubectl describe /,
    );
    await eventually(async () =>
      expect(await client.list(Event, { fieldSelector: `involvedObject.uid=${metadata.uid}` })).toMatchObject([
        { reason: "Stalled" },
      ]),
    );
    await report(Deployments, "a--a2");
    await shows("a", "Ready", { readySites: 2, updatedSites: 2 });

    await addSite("a1", "a");
    await sees(Deployments, "a--a1", ({ spec }) => expect(spec.template.spec.tolerations).toBeUndefined());
    await shows("a", "Progressing", { readySites: 2, updatedSites: 1 });
    await Promise.all([addSite("a1", "other"), cluster.delete(Site, "a2")]);
    for (const name of ["a--a1", "a--a2"]) await Promise.all([gone(Deployments, name), gone(Services, name)]);
    await shows("a", "NoSites", { sites: 0, failedSites: 0 });
  });

  test("keeps the last good child where an override is bad or refused, and updates the rest", async () => {
    await addSites("b", 1, 2, 3);
    await apply("b");
    await shows("b", "Progressing", { sites: 3 });
    const overrides = [
      { sites: ["b1"], patches: [{ op: "add", path: "/metadata/namespace", value: "kube-system" }] },
      {
        sites: ["b2"],
        patches: [{ op: "add", path: "/spec/template/spec/containers/0/imagePolicy", value: "Always" }],
      },
    ];
    await apply("b", { deployment: podsOf("app:2"), overrides });
    await shows("b", "BadOverride", {
      failedSites: 2,
      failures: [
        { site: "b1", message: expect.stringContaining("spec.overrides[0].patches[0]") },
        { site: "b2", reason: "Refused", message: expect.stringContaining("imagePolicy") },
      ],
    });
    expect(await Promise.all(["b--b1", "b--b2", "b--b3"].map(imageOf))).toEqual(["app:1", "app:1", "app:2"]);
    await apply("b", { deployment: podsOf("app:2") });
    expect((await shows("b", "Progressing", { failedSites: 0 })).status.failures).toBeUndefined();
    expect(await imageOf("b--b2")).toBe("app:2");
  });

  test("leaves alone what is not its own, and takes the name once it is free", async () => {
    const metadata = { namespace: "default", name: "c--c1" };
    const { template } = podsOf("theirs");
    const labels = { app: "theirs" };
    const spec = { selector: { matchLabels: labels }, template: { ...template, metadata: { labels } } };
    const theirs = await client.create(Deployments, { metadata, spec });
    const theirService = await client.create(Services, { metadata: { ...metadata, name: "c--c2" }, spec: service });
    await addSites("c", 1, 2, 3);
    await apply("c", { service });
    await shows("c", "NameTaken", { failedSites: 2 });
    await cluster.delete(Site, "c2");
    await gone(Deployments, "c--c2");
    expect(await cluster.get(Deployments, "c--c1")).toEqual(theirs);
    expect(await cluster.get(Services, "c--c2")).toEqual(theirService);
    await cluster.delete(Deployments, "c--c1");
    await shows("c", "Progressing", { sites: 2, failedSites: 0 });
  });

  test("repairs drift, and leaves unset replicas to an autoscaler", async () => {
    await addSites("d", 1);
    await apply("d", { service });
    await shows("d", "Progressing");
    const pinned = { nodeSelector: { [SITE_LABEL]: "d1" }, containers: [{ image: "app:1" }] };
    await cluster.patch(Deployments, "d--d1", { spec: { replicas: 7 } });
    for (const drift of [
      { spec: { template: podsOf("drift").template } },
      { spec: { template: { spec: { nodeSelector: null } } } },
      { metadata: { labels: null, annotations: null } },
    ]) {
      await cluster.patch(Deployments, "d--d1", drift);
      await has(Deployments, "d--d1", {
        metadata: { labels: { [WORKLOAD_KEY]: "d" } },
        spec: { template: { spec: pinned } },
      });
    }
    await cluster.patch(Services, "d--d1", { spec: { selector: { [SITE_LABEL]: null } } });
    await has(Services, "d--d1", { spec: { selector: { [SITE_LABEL]: "d1" } } });
    await cluster.delete(Services, "d--d1");
    await has(Services, "d--d1", {});
    await apply("d", { deployment: podsOf("app:2") });
    await gone(Services, "d--d1");
    await has(Deployments, "d--d1", { spec: { replicas: 7, template: podsOf("app:2").template } });
    await shows("d", "Progressing");
  });

  test("becomes a StatefulSet only once that is accepted, and says what to do about an immutable field", async () => {
    await addSites("e", 1);
    await apply("e", { service });
    await shows("e", "Progressing");
    const stateful = (more) =>
      apply("e", { deployment: undefined, statefulSet: { ...podsOf("db:1"), ...more }, service: { headless: true } });
    await stateful({ strategy: { type: "Recreate" } });
    await shows("e", "Refused");
    await cluster.get(Deployments, "e--e1");
    await stateful();
    await gone(Deployments, "e--e1");
    await has(Services, "e--e1", { spec: { clusterIP: "None" } });
    await report(StatefulSets, "e--e1");
    await shows("e", "Ready");

    await stateful({ podManagementPolicy: "Parallel" });
    const { status } = await shows("e", "Refused", { readySites: 1, updatedSites: 0 });
    expect(status.failures[0].message).toContain("kubectl delete statefulsets -n default e--e1 --cascade=orphan");
    await cluster.delete(StatefulSets, "e--e1");
    await has(StatefulSets, "e--e1", { spec: { podManagementPolicy: "Parallel", serviceName: "e--e1" } });
    await shows("e", "Progressing", { readySites: 0, failedSites: 0 });
  });

  test.for([
    ["k", Deployments, "deployment", "strategy", "Recreate"],
    ["l", StatefulSets, "statefulSet", "updateStrategy", "OnDelete"],
  ])(
    "%s changes its strategy and a probe, past the old ones' defaults",
    async ([name, kind, field, strategy, type]) => {
      await addSites(name, 1);
      for (const [given, readinessProbe] of [
        [undefined, { httpGet: { port: 80 } }],
        [{ type }, { tcpSocket: { port: 80 } }],
        [undefined, { grpc: { port: 80 } }],
      ]) {
        const spec = { ...podsOf("app:1"), [strategy]: given };
        Object.assign(containerOf({ spec }), { readinessProbe });
        await apply(name, { deployment: undefined, [field]: spec });
        await shows(name, "Progressing");
        await has(kind, childName(name, name + 1), { spec: { [strategy]: given ?? { type: "RollingUpdate" } } });
      }
    },
  );

  test("has children for the longest names", async () => {
    const [name, site] = [`1.${"x".repeat(251)}`, "f".repeat(63)];
    await addSite(site, "f");
    const spec = { deployment: undefined, statefulSet: podsOf("db:1"), service };
    await client.apply(SiteWorkload, workload(name, { matchLabels: { [SITE_LABEL]: site } }, spec));
    await shows(name, "Progressing", { sites: 1, failedSites: 0 });
    await cluster.get(Services, childName(name, site));
  });

  test("is restored before its Sites and after its children, without UIDs, and loses none", async () => {
    await addSites("g", 1, 2);
    await apply("g", { deployment: { ...podsOf("app:1"), minReadySeconds: 9 } });
    await shows("g", "Progressing", { sites: 2 });
    const backup = await client.list(Deployments, { labelSelector: `${WORKLOAD_KEY}=g` });
    await cluster.delete(SiteWorkload, "g");
    for (const site of ["g1", "g2"]) await cluster.delete(Site, site);
    // This one's status shows that the controller has heard of all three deletions.
    await client.apply(SiteWorkload, workload("witness", { matchLabels: { group: "g" } }));
    await shows("witness", "NoSites");
    await cluster.delete(SiteWorkload, "witness");
    const restored = [];
    for (const { metadata, spec } of backup) {
      const { name, namespace, labels, annotations } = metadata;
      await client.delete(Deployments, { name, namespace });
      restored.push(await client.create(Deployments, { metadata: { name, namespace, labels, annotations }, spec }));
    }
    await apply("g", { deployment: { ...podsOf("app:1"), minReadySeconds: 9 } });
    const { metadata: owner } = await shows("g", "SiteMissing", { sites: 0, failedSites: 2 });
    await addSites("g", 1, 2);
    for (const { metadata, spec } of restored)
      await has(Deployments, metadata.name, {
        metadata: { uid: metadata.uid, ownerReferences: [{ uid: owner.uid }] },
        spec,
      });

    await apply("g");
    await sees(Deployments, "g--g1", ({ spec }) => expect(spec.minReadySeconds).toBeUndefined());
    await cluster.delete(Site, "g2");
    await gone(Deployments, "g--g2");
    await shows("g", "Progressing", { sites: 1, failedSites: 0 });
  });

  test("needs the right to make each kind of child", async () => {
    const rules = [
      { apiGroups: ["berth.dev"], resources: ["siteworkloads"], verbs: ["create", "patch"] },
      { apiGroups: ["apps"], resources: ["deployments"], verbs: ["create"] },
    ];
    const role = {
      apiVersion: "rbac.authorization.k8s.io/v1",
      kind: "ClusterRole",
      metadata: { name: "deployer" },
      rules,
    };
    await cluster.apply(role);
    const [deployer, other] = await Promise.all(
      ["deployer", "berth-edit"].map(async (name) => {
        const { kubeconfig } = await cluster.identities.serviceAccount(name, name);
        return clientOf({ kubeconfig });
      }),
    );
    // Each attempt changes the spec, in case one got through before the policy was in force.
    let attempts = 0;
    const none = () => ({ matchLabels: { group: `none-${attempts++}` } });
    await eventually(() => deployer.apply(SiteWorkload, workload("h", none())));
    for (const [who, spec, refusal] of [
      [deployer, { service }, /the right to create services/],
      [deployer, { deployment: undefined, statefulSet: podsOf("db:1") }, /the right to create statefulsets/],
      [other, { deployment: podsOf("app:2") }, /the right to create deployments/],
    ]) {
      const attempt = () => who.apply(SiteWorkload, workload("h", none(), spec));
      await comesToFail(attempt, refusal);
    }
    await other.patch(SiteWorkload, { namespace: "default", name: "h" }, { metadata: { labels: { any: "1" } } });
    await shows("h", "NoSites");
  });

  test("of the IoT example finds the other parts at its own site", async () => {
    await addSite("farm", "i", {}, { iot: "true", size: "large" });
    await cluster.apply(readFileSync(join(ROOT, "deploy/examples/iot-stack.yaml"), "utf8"));
    for (const name of ["broker", "readings", "collector"]) await shows(name, "Progressing", { sites: 1 });
    const [site, ...urls] = containerOf(await cluster.get(Deployments, "collector--farm")).env.map(
      ({ value }) => value,
    );
    expect([site, urls.length]).toEqual(["farm", 2]);
    for (const { hostname, port } of urls.map((url) => new URL(url)))
      await has(Services, hostname, { spec: { selector: { [SITE_LABEL]: "farm" }, ports: [{ port: Number(port) }] } });
    const { spec } = await cluster.get(StatefulSets, "readings--farm");
    expect(spec.volumeClaimTemplates[0].spec.resources.requests.storage).toBe("50Gi");
  });
});

const idle = () => eventually(async () => (await controller.metric("berth_queue_depth")) === 0);

test("a restart writes nothing, though the API server has rewritten values, and catches up on what it missed", async () => {
  await addSites("j", 1, 2, 3);
  const deployment = podsOf("app:1");
  Object.assign(containerOf({ spec: deployment }), {
    resources: { limits: { cpu: 0.5, memory: "1024Mi" }, requests: {} },
    env: [{ name: "EMPTY", value: "" }],
    args: [],
    ports: [{ containerPort: 53 }, { containerPort: 53, protocol: "UDP" }],
  });
  await apply("j", { deployment, service });
  await shows("j", "Progressing", { sites: 3, failedSites: 0 });
  const all = (await client.list(SiteWorkload)).length;
  const statusPasses = () => controller.metric("berth_reconciles_total", { queue: "site-workload-status" });
  await idle();
  await controller.stop();
  const stoppedAt = Date.now();
  await controller.start().ready();
  await eventually(async () => (await statusPasses()) >= all);
  await idle();
  await controller.stop();
  expect(receivedAfter(stoppedAt, writesBy(cluster.api, controller))).toEqual([]);

  await cluster.delete(Site, "j1");
  await cluster.patch(Deployments, "j--j2", { spec: { template: podsOf("drift").template } });
  await controller.start().ready();
  for (const kind of [Deployments, Services]) await gone(kind, "j--j1");
  await eventually(async () => (await imageOf("j--j2")) === "app:1");
});

test("children outlive the loss of the Sites' CRD, and its return without them", async () => {
  const { metadata } = await cluster.get(Deployments, "j--j3");
  const crd = crds().find(({ metadata }) => metadata.name === "sites.berth.dev");
  await cluster.delete(CustomResourceDefinition, crd.metadata.name);
  await gone(CustomResourceDefinition, crd.metadata.name);
  await shows("j", "SiteMissing", { failedSites: 2 });
  await cluster.apply(crd);
  await eventually(() => addSite("j2", "j"));
  await apply("j");
  await shows("j", "SiteMissing", { sites: 1, failedSites: 1 });
  await has(Deployments, "j--j3", { metadata: { uid: metadata.uid } });
});
