import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { HostedCluster } from "#api/hosted-kinds";
import { ConfigMap, Event, Namespace, Node, Secret } from "#kube/kinds";
import { EndpointSlice, Service } from "#kube/networking";
import { parseKey } from "#kube/object";
import { eventually } from "#sandbox/eventually";
import { ROOT } from "../../../scripts/bundle.js";
import { receivedAfter, writesBy } from "../../harness/cluster.js";
import { accountFrom } from "../../harness/deploy.js";
import { ApiProxy } from "../../harness/proxy.js";
import { comesToFail } from "../../harness/refusal.js";
import { hostedCluster, useHosted } from "./hosted.fixture.js";

const kindOf = (apiVersion, kind, namespaced = true) => ({
  apiVersion,
  kind,
  plural: `${kind.toLowerCase()}s`,
  namespaced,
});
const Endpoints = { ...kindOf("v1", "Endpoints"), plural: "endpoints" };
const Pod = kindOf("v1", "Pod");
const Claim = kindOf("v1", "PersistentVolumeClaim");
const Volume = kindOf("v1", "PersistentVolume", false);
const DaemonSet = kindOf("apps/v1", "DaemonSet");
const Deployment = kindOf("apps/v1", "Deployment");
const Binding = kindOf("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", false);
const Webhooks = kindOf("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", false);
const Crd = kindOf("apiextensions.k8s.io/v1", "CustomResourceDefinition", false);
const Widget = kindOf("example.com/v1", "Widget");

const make = ({ apiVersion, kind }, name, fields = {}, metadata = {}) => ({
  apiVersion,
  kind,
  metadata: { name, ...metadata },
  ...fields,
});
const configMap = (name, data, namespace = "default") => make(ConfigMap, name, { data }, { namespace });
const secret = (name, stringData, fields = {}) => make(Secret, name, { stringData, ...fields });
const bundle = (name, ...objects) => configMap(name, { "all.yaml": objects.map((it) => stringify(it)).join("---\n") });

const { home, guest, homeAccount, guestAccount, startController, conditionOf } = await useHosted();
const proxy = await ApiProxy.start(guest.api);
const FLAGS = [
  `--target-kubeconfig=${proxy.kubeconfig({ token: guestAccount.token })}`,
  "--hosted-parts=resources, controller-manager-ca, hcpstatus, nodecount",
];
const CA = readFileSync(guest.api.certificate, "utf8");
const OTHER_CA = readFileSync(home.api.certificate, "utf8");
const PASSWORD = "hunter2-hunter2";

const edit = (spec) => home.patch(HostedCluster, "guest", { spec });
const statusOf = async () => (await home.get(HostedCluster, "guest")).status;
const dataOf = async (cluster, kind, key) => (await cluster.get(kind, key)).data;
const holds = (cluster, kind, key, data) =>
  eventually(async () => expect(await dataOf(cluster, kind, key)).toEqual(data));
const isGone = (cluster, kind, key) =>
  eventually(async () =>
    expect(await cluster.client.get(kind, { namespace: "default", ...parseKey(key) })).toBeUndefined(),
  );
const writes = () =>
  [...writesBy(home.api, homeAccount), ...writesBy(guest.api, guestAccount)].filter(
    ({ objectRef }) => objectRef.resource !== "leases",
  );
const probes = () => guest.api.requests().filter(({ requestURI }) => requestURI === "/readyz").length;

/** Waits for a condition about the current generation. */
const shows = (type, reason, ...words) =>
  eventually(async () => {
    const { metadata } = await home.get(HostedCluster, "guest");
    const found = await conditionOf(type);
    expect(found).toMatchObject({ reason, observedGeneration: metadata.generation });
    for (const word of words) expect(found.message).toContain(word);
  });
const configured = () => shows("Configured", "Configured");

const widgets = make(Crd, "widgets.example.com", {
  spec: {
    group: "example.com",
    scope: "Namespaced",
    names: { kind: "Widget", plural: "widgets" },
    versions: [
      {
        name: "v1",
        served: true,
        storage: true,
        schema: { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } },
      },
    ],
  },
});
const extras = [
  make(Widget, "first", { spec: { size: 1 } }),
  widgets,
  secret("bundled", { password: PASSWORD }),
  make(Service, "web", { spec: { ports: [{ port: 80 }] } }),
];

await home.apply(
  readFileSync(join(ROOT, "deploy/examples/hosted-cluster.yaml"), "utf8"),
  secret("authority", { "ca.crt": CA, "ca.key": PASSWORD }),
  secret("konnectivity-agent", { "tls.crt": "certificate", "tls.key": PASSWORD }),
  configMap("konnectivity-ca-bundle", { "ca.crt": CA }),
  secret("admin", { value: "a kubeconfig" }),
  secret("pull", { token: PASSWORD }),
  secret("undeclared", { token: PASSWORD }),
  configMap("trust", { a: "1", b: "2" }),
  bundle("extras", ...extras),
  make(Service, "etcd", { spec: { ports: [{ port: 2379 }] } }),
);
await guest.apply(configMap("trust", { a: "older", theirs: "kept" }));
const COPIES = [
  { kind: "Secret", name: "pull", toNamespace: "apps", toName: "registry" },
  { kind: "ConfigMap", name: "trust", toNamespace: "default" },
];
const MANIFESTS = ["add-ons", "extras"];
await edit({
  apiServer: { address: "192.0.2.10" },
  registryOverrides: [{ source: "registry.k8s.io", mirror: "mirror.example.com" }],
  proxy: { httpsProxy: "http://proxy.example.com:3128" },
  initialCA: "authority",
  clusterSignerCA: "konnectivity-ca-bundle",
  konnectivity: { address: "tunnel.example.com" },
  oauth: { issuer: "https://login.example.com", clientID: "guest", ca: "authority" },
  adminKubeconfig: "admin",
  copies: COPIES,
  manifests: MANIFESTS,
});
let controller = await startController(FLAGS);

describe("a new guest", () => {
  test("is configured without a warning", async () => {
    await configured();
    await shows("Progressing", "UpToDate");
    expect(await home.client.list(Event, { fieldSelector: "involvedObject.name=guest" })).toEqual([]);
  });

  test("has API endpoints and the nodes' bindings", async () => {
    const ports = [{ name: "https", port: 6443, protocol: "TCP" }];
    expect((await guest.get(Endpoints, "kubernetes")).subsets).toEqual([{ addresses: [{ ip: "192.0.2.10" }], ports }]);
    expect(await guest.get(EndpointSlice, "kubernetes")).toMatchObject({
      endpoints: [{ addresses: ["192.0.2.10"] }],
      ports,
    });
    for (const [name, role, group] of [
      ["berth:node-bootstrapper", "system:node-bootstrapper", "system:bootstrappers"],
      ["berth:node-renewal", "system:certificates.k8s.io:certificatesigningrequests:selfnodeclient", "system:nodes"],
    ])
      expect(await guest.get(Binding, name)).toMatchObject({ roleRef: { name: role }, subjects: [{ name: group }] });
  });

  test("has the konnectivity agent, from the mirrored release", async () => {
    expect((await guest.get(DaemonSet, "kube-system/konnectivity-agent")).spec.template.spec).toMatchObject({
      hostNetwork: true,
      automountServiceAccountToken: false,
      containers: [
        {
          image: "mirror.example.com/kas-network-proxy/proxy-agent:v0.31.2",
          args: expect.arrayContaining(["--proxy-server-host=tunnel.example.com", "--proxy-server-port=8091"]),
        },
      ],
    });
    await holds(guest, ConfigMap, "kube-system/konnectivity-ca-bundle", { "ca.crt": CA });
    const { labels } = (await guest.get(Namespace, "kube-system")).metadata;
    expect(labels["pod-security.kubernetes.io/enforce"]).toBe("privileged");
  });

  test("has the published details", async () => {
    const { gitVersion } = await guest.client.request("GET", "/version");
    const published = {
      "root-ca": { "ca.crt": CA },
      "kubelet-serving-ca": { "ca-bundle.crt": CA },
      oauth: { issuer: "https://login.example.com", clientID: "guest", "ca.crt": CA },
      "cluster-version": { release: "2027.1", kubernetes: gitVersion },
      "cluster-config": {
        name: "guest",
        endpoint: "https://api.guest.example.com:6443",
        domain: "guest.example.com",
        podCIDRs: "10.244.0.0/16",
        serviceCIDRs: "10.96.0.0/16",
        httpsProxy: "http://proxy.example.com:3128",
      },
    };
    for (const [name, data] of Object.entries(published)) await holds(guest, ConfigMap, `berth-config/${name}`, data);
    await holds(guest, Secret, "berth-config/kube-control-plane-signer", { "tls.crt": btoa(CA) });
    await holds(guest, Secret, "berth-config/admin-kubeconfig", { kubeconfig: btoa("a kubeconfig") });
  });

  test("has only the declared Secrets, and an object that was there is adopted", async () => {
    const withPassword = (await guest.client.list(Secret)).filter(({ data }) =>
      Object.values(data).includes(btoa(PASSWORD)),
    );
    expect(withPassword.map(({ metadata }) => metadata.name)).toEqual(["registry", "bundled", "konnectivity-agent"]);
    await holds(guest, ConfigMap, "trust", { a: "1", b: "2", theirs: "kept" });
  });

  test("has the bundles, with an object listed before its CRD", async () => {
    expect((await guest.get(Widget, "first")).spec).toEqual({ size: 1 });
    const { containers } = (await guest.get(Deployment, "add-ons/headroom")).spec.template.spec;
    expect(containers).toMatchObject([
      { image: "mirror.example.com/pause:3.10", resources: { requests: { cpu: "500m" } } },
    ]);
  });
});

describe("at the same time", { concurrent: true }, () => {
  test("Nodes and versions are reported", async () => {
    const { gitVersion } = await guest.client.request("GET", "/version");
    for (const [name, kubeletVersion] of [
      ["a", gitVersion],
      ["b", gitVersion],
      ["c", "v1.20.0"],
      ["d", "<script>"],
    ])
      await guest.client.create(Node, { metadata: { name }, status: { nodeInfo: { kubeletVersion } } });
    const kubelets = [
      { version: gitVersion, nodes: 2 },
      { version: "unknown", nodes: 1 },
      { version: "v1.20.0", nodes: 1 },
    ];
    const versionStatus = { desired: "2027.1", kubelets, history: [{ version: gitVersion }] };
    await eventually(async () =>
      expect(await statusOf()).toMatchObject({ nodeCount: 4, version: gitVersion, versionStatus }),
    );
    await shows("Upgradeable", "KubeletsTooOld", "v1.20.0");
    await guest.delete(Node, "c");
    await shows("Upgradeable", "WithinSkew");
    await eventually(async () => (await statusOf()).nodeCount === 3);
  });

  test("the guest's CA bundles come home, if they parse, and go with their source", async () => {
    const publish = (name, text) => guest.apply(configMap(name, { "ca-bundle.crt": text, more: "x" }, "berth-config"));
    await home.apply(configMap("observed-default-ingress-cert", { mine: "x" }));
    await publish("default-ingress-cert", OTHER_CA);
    await publish("service-ca", `# a remark\n${CA}`);
    await holds(home, ConfigMap, "service-serving-ca", { "service-ca.crt": CA });
    await publish("service-ca", CA.repeat(200));
    await shows("Configured", "Failed", "larger than 256 KiB", "it is not this HostedCluster's");
    await holds(home, ConfigMap, "service-serving-ca", { "service-ca.crt": CA });
    await home.delete(ConfigMap, "observed-default-ingress-cert");
    await guest.delete(ConfigMap, "berth-config/service-ca");
    await isGone(home, ConfigMap, "service-serving-ca");
    await holds(home, ConfigMap, "observed-default-ingress-cert", { "ca.crt": OTHER_CA });
  });

  test("only webhooks that call a control-plane Service are deleted, not those whose URL contains its name", async () => {
    // Without rules, none is ever called.
    const hook = (name, url) =>
      make(Webhooks, name, {
        webhooks: [
          { name: "a.example.com", clientConfig: { url }, sideEffects: "None", admissionReviewVersions: ["v1"] },
        ],
      });
    const labels = { "berth.dev/allow-guest-webhooks": "true" };
    await home.apply(make(Service, "open", { spec: { ports: [{ port: 443 }] } }, { labels }));
    await guest.apply(
      hook("similar", "https://etcd-audit.invalid"),
      hook("open", "https://open"),
      hook("bad", "https://etcd:2379"),
    );
    await isGone(guest, Webhooks, "bad");
    expect((await guest.client.list(Webhooks)).map(({ metadata }) => metadata.name)).toEqual(["open", "similar"]);
    await home.patch(Service, "open", { metadata: { labels: null } });
    await isGone(guest, Webhooks, "open");
  });

  test("drift is repaired, and what others own is kept", async () => {
    await guest.delete(Widget, "first");
    await guest.patch(Deployment, "add-ons/headroom", {
      spec: { replicas: 3, template: { spec: { containers: [{ name: "pause", image: "x" }] } } },
    });
    await guest.patch(Secret, "bundled", { data: { password: null } });
    await guest.patch(ConfigMap, "berth-config/root-ca", { metadata: { labels: null }, data: { "ca.crt": "x" } });
    await guest.patch(Secret, "apps/registry", { immutable: true, data: { token: btoa("x") } });
    await holds(guest, Secret, "bundled", { password: btoa(PASSWORD) });
    await holds(guest, ConfigMap, "berth-config/root-ca", { "ca.crt": CA });
    await holds(guest, Secret, "apps/registry", { token: btoa(PASSWORD) });
    await eventually(() => guest.get(Widget, "first"));
    await eventually(async () =>
      expect((await guest.get(Deployment, "add-ons/headroom")).spec).toMatchObject({
        replicas: 3,
        template: { spec: { containers: [{ image: "mirror.example.com/pause:3.10" }] } },
      }),
    );
  });

  test("a second HostedCluster in the namespace is told that it is not served", async () => {
    await home.apply(hostedCluster({}, { name: "another" }));
    await eventually(async () => (await conditionOf("Configured", "another"))?.reason === "NotServed");
    await home.delete(HostedCluster, "another");
  });
});

test("nothing is written at rest, or after a restart", async () => {
  // A repair shows in the guest before it is in the inventory. A new generation tells when a whole pass has ended.
  await edit({ pausedUntil: "false" });
  await configured();
  await eventually(async () => {
    const { metadata, status } = await home.get(HostedCluster, "guest");
    expect(status.conditions.filter(({ observedGeneration }) => observedGeneration !== metadata.generation)).toEqual(
      [],
    );
  });
  await controller.stop();
  const stoppedAt = Date.now();
  const probed = probes();
  controller = await startController(FLAGS);
  await eventually(() => probes() > probed + 1, { intervalMs: 250 });
  expect(receivedAfter(stoppedAt, writes())).toEqual([]);
});

test("a missing or unparsable source prunes nothing and stops nothing else; what is dropped is pruned", async () => {
  await home.apply(configMap("extras", { "all.yaml": `a: [${PASSWORD}` }));
  await home.delete(Secret, "pull");
  await edit({ manifests: ["ad-ons", "extras"], oauth: null, domain: "new.example.com" });
  await shows(
    "Configured",
    "Failed",
    "ad-ons does not exist",
    "extras: all.yaml: line 1",
    "the Secret pull does not exist",
  );
  await isGone(guest, ConfigMap, "berth-config/oauth");
  expect((await dataOf(guest, ConfigMap, "berth-config/cluster-config")).domain).toBe("new.example.com");
  await Promise.all([
    guest.get(Deployment, "add-ons/headroom"),
    guest.get(Widget, "first"),
    guest.get(Secret, "apps/registry"),
  ]);

  await guest.apply(make(ConfigMap, "lookalike", {}, { labels: { "berth.dev/managed": "true" } }));
  await home.apply(bundle("extras", extras[2]), configMap("trust", { a: "1" }));
  await edit({ manifests: MANIFESTS, copies: COPIES.slice(1) });
  await configured();
  await Promise.all([
    isGone(guest, Widget, "first"),
    isGone(guest, Service, "web"),
    isGone(guest, Secret, "apps/registry"),
  ]);
  await holds(guest, ConfigMap, "trust", { a: "1", theirs: "kept" });
  await Promise.all([guest.get(Crd, "widgets.example.com"), guest.get(ConfigMap, "lookalike")]);
});

test("an object that the guest refuses holds back the release, but not its neighbours", async () => {
  const invalid = make(Secret, "invalid", { type: "kubernetes.io/tls", stringData: { a: PASSWORD } });
  await home.apply(
    bundle("broken", invalid, make(ConfigMap, "neighbour")),
    bundle("unknown", make(kindOf("example.com/v2", "Gadget"), "a")),
    configMap("release-2027.2", { pause: "pause:4", "konnectivity-agent": "agent:4" }),
  );
  await edit({ release: "2027.2", manifests: [...MANIFESTS, "broken", "unknown"] });
  await shows("Configured", "Failed", "Secret invalid: the guest answers 422", "serves no Gadget");
  await shows("Progressing", "ApplyingRelease");
  await guest.get(ConfigMap, "neighbour");
  await eventually(async () =>
    expect((await guest.get(Deployment, "add-ons/headroom")).spec.template.spec.containers[0].image).toBe("pause:4"),
  );
  await edit({ manifests: MANIFESTS });
  await eventually(async () => (await statusOf()).release === "2027.2");
  await configured();
});

test("every part honours a pause, which ends by itself", async () => {
  await edit({ pausedUntil: "true" });
  await shows("Configured", "Paused");
  const pausedAt = Date.now();
  await guest.delete(ConfigMap, "trust");
  await guest.delete(Node, "d");
  await guest.apply(configMap("service-ca", { "ca-bundle.crt": CA }, "berth-config"));
  await home.apply(make(Service, "late", { spec: { ports: [{ port: 1 }] } }));
  await guest.patch(Webhooks, "similar", {
    webhooks: [
      {
        name: "a.example.com",
        clientConfig: { url: "https://late" },
        sideEffects: "None",
        admissionReviewVersions: ["v1"],
      },
    ],
  });
  const until = Date.now() + 1500;
  await edit({ pausedUntil: new Date(until).toISOString() });
  await holds(guest, ConfigMap, "trust", { a: "1" });
  await holds(home, ConfigMap, "service-serving-ca", { "service-ca.crt": CA });
  await isGone(guest, Webhooks, "similar");
  await eventually(async () => (await statusOf()).nodeCount === 2);

  const lastBy = (manager) =>
    writesBy(home.api, homeAccount).findLast(({ requestURI }) => requestURI.includes(manager));
  await eventually(() => {
    const made = [
      ...receivedAfter(pausedAt, writesBy(guest.api, guestAccount)),
      ...["service-serving-ca", "node-count", "versions"].map(lastBy),
    ];
    expect(made.filter(({ requestReceivedTimestamp }) => Date.parse(requestReceivedTimestamp) < until)).toEqual([]);
  });
});

test("a writer that keeps undoing a change is named, and no secret is told", async () => {
  await shows("Contested", "NoRival");
  const rival = guest.client.with({ name: "rival" });
  await eventually(async () => {
    await rival.patch(Secret, { namespace: "default", name: "bundled" }, { data: { password: btoa("theirs") } });
    return (await conditionOf("Contested")).status === "True";
  });
  await shows("Contested", "ChangesUndone", 'Secret default/bundled: "rival" keeps changing .data.password');
  await holds(guest, Secret, "bundled", { password: btoa(PASSWORD) });
  await controller.process.printed("a change keeps being undone");

  const told = JSON.stringify([home.daemons.map(({ logs }) => logs), await statusOf(), await home.client.list(Event)]);
  for (const value of [PASSWORD, btoa(PASSWORD), btoa("theirs"), guestAccount.token]) expect(told).not.toContain(value);
});

test("a controller in another namespace leads too, sees no Secret here, and leaves another release alone", async () => {
  await home.addNamespace("second");
  const account = await accountFrom(home, "hosted/controller.yaml", "second");
  await home.apply(hostedCluster({ release: "2" }, { namespace: "second" }));
  const second = await startController([...FLAGS, "--operate-on-release=1"], account);
  await eventually(async () => (await conditionOf("Configured", "second/guest"))?.reason === "OtherRelease");
  await second.stop();
  expect((await dataOf(guest, ConfigMap, "berth-config/cluster-version")).release).toBe("2027.2");
  const spec = { user: account.user, resourceAttributes: { verb: "get", resource: "secrets", namespace: "default" } };
  const review = await home.client.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", {
    body: { spec },
  });
  expect(review.status.allowed).toBe(false);
});

describe("deletion", () => {
  const OPT_IN = "berth.dev/cleanup-cloud-resources";
  const balancer = (name) => make(Service, name, { spec: { type: "LoadBalancer", ports: [{ port: 80 }] } });
  const storage = { accessModes: ["ReadWriteOnce"] };
  const volume = (name, persistentVolumeReclaimPolicy) =>
    make(Volume, name, {
      spec: {
        ...storage,
        capacity: { storage: "1Gi" },
        csi: { driver: "a", volumeHandle: name },
        persistentVolumeReclaimPolicy,
      },
    });
  const pod = (name, volumes) => make(Pod, name, { spec: { containers: [{ name: "a", image: "a" }], volumes } });
  async function deleteOptedIn(spec) {
    await home.apply(hostedCluster(spec, { annotations: { [OPT_IN]: "True" } }));
    await shows("CloudResourcesDestroyed", "NotDeleted");
    await home.delete(HostedCluster, "guest");
  }

  test("without the opt-in, deletes nothing", async () => {
    await guest.apply(balancer("shop"));
    await home.delete(HostedCluster, "guest");
    await isGone(home, HostedCluster, "guest");
    await home.apply(hostedCluster());
    await configured();
    await Promise.all([guest.get(Service, "shop"), guest.get(Deployment, "add-ons/headroom")]);
  });

  test("waits for a pause and for a guest that is down, says so, and can be called off", async () => {
    await deleteOptedIn({ pausedUntil: "true" });
    await shows("CloudResourcesDestroyed", "Paused");
    proxy.refuse();
    await edit({ pausedUntil: null });
    await shows("CloudResourcesDestroyed", "ErrorOccurred", "API server", `remove its annotation ${OPT_IN}`);
    await home.patch(HostedCluster, "guest", { metadata: { annotations: null } });
    await isGone(home, HostedCluster, "guest");
    await guest.get(Service, "shop");
  });

  test("a guest that is down is explained, and is caught up when it returns", async () => {
    await home.apply(hostedCluster({ domain: "back.example.com" }));
    await shows("Available", "Unreachable", "cannot use the guest cluster");
    await shows("Configured", "Failed", "cannot use the guest cluster");
    proxy.restore();
    await holds(guest, ConfigMap, "berth-config/cluster-config", { name: "guest", domain: "back.example.com" });
  });

  test("with the opt-in, blocks and deletes load balancers and volumes, and waits for them", async () => {
    await guest.apply(
      make(Claim, "disk", { spec: { ...storage, resources: { requests: { storage: "1Gi" } } } }),
      pod("writer", [{ name: "a", persistentVolumeClaim: { claimName: "disk" } }]),
      pod("provisioner"),
      volume("disk", "Delete"),
      volume("kept", "Retain"),
    );
    await deleteOptedIn();
    await Promise.all([isGone(guest, Service, "shop"), isGone(guest, Pod, "writer")]);
    await shows(
      "CloudResourcesDestroyed",
      "RemainingCloudResources",
      "PersistentVolume disk",
      "PersistentVolumeClaim default/disk",
    );
    // The API server starts to call a webhook a moment after it has stored it.
    const late = { body: balancer("late"), query: { dryRun: "All" } };
    await comesToFail(
      () => guest.client.request("POST", "/api/v1/namespaces/default/services", late),
      "cluster-is-being-deleted",
    );
    expect((await guest.get(Claim, "disk")).metadata.deletionTimestamp).toBeDefined();

    await guest.delete(Volume, "disk");
    for (const kind of [Claim, Volume]) await guest.patch(kind, "disk", { metadata: { finalizers: null } });
    await isGone(home, HostedCluster, "guest");
    await Promise.all([guest.get(Pod, "provisioner"), guest.get(Volume, "kept"), guest.get(Service, "kubernetes")]);
  });
});
