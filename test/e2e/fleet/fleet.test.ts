import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { renameSync } from "node:fs";
import { text } from "node:stream/consumers";
import { connect } from "node:tls";
import { describe, expect, test } from "vitest";
import { HEARTBEAT_LEASE, heartbeatOf } from "#fleet/heartbeat";
import { ClusterInfo, clusterInfoRef, LOGS_SERVED, SYNCED } from "#fleet/kinds";
import { findCondition } from "#kube/conditions";
import { Event, Lease, microTime, Namespace, Node, Secret } from "#kube/kinds";
import { Service } from "#kube/networking";
import { clientOf } from "#sandbox/client";
import { eventually } from "#sandbox/eventually";
import { nextPort } from "#sandbox/ports";
import { Process } from "#sandbox/process";
import { ClusterVersion, Route } from "../../../apps/controller/features/cluster-info/kinds.js";
import { berthFor, said } from "../../harness/cli.js";
import { receivedAfter, useCluster, writesBy } from "../../harness/cluster.js";
import { startHub } from "../../harness/hub.js";
import { finish } from "../../harness/kubectl.js";
import { addressOf, claim, mac, pool } from "../../harness/objects.js";
import { ApiProxy } from "../../harness/proxy.js";
import { standInCrd } from "../../harness/upstream.js";
import { ask, pairFor, startKubelet } from "./fleet.fixture.js";

// One cluster's life in a fleet: each test goes on from the one before.
const NAME = "shop-1";
const REF = clusterInfoRef(NAME);
const LEASE = { namespace: NAME, name: HEARTBEAT_LEASE };
const CUT_OFF = /alert|ECONNRESET|EPIPE|hang up/;
const SECRET = "berth-system/berth-log-server";
const WEB = "/containerLogs/default/web/app";
const FOLLOW = `${WEB}?follow=true`;

const [cluster, hub] = await Promise.all([useCluster(), startHub(NAME, { audit: true })]);
const proxy = await ApiProxy.start(hub.api);
const kubeconfig = hub.api.writeKubeconfig({ port: nextPort() });
const followed = await startKubelet(cluster, "node-a");
const [ca, newCA] = [pairFor("readers"), pairFor("readers")];
const [reader, newReader] = [pairFor("berth-fleet", ca), pairFor("berth-fleet", newCA)];
const ports = [nextPort(), nextPort()];
const [port] = ports;
const controllers = [];
let following;

const flagsFor = (listenPort, ...more) => [
  "--controllers=ippool,vmnetcfg,cluster-info",
  `--hub-kubeconfig=${kubeconfig}`,
  "--cluster-name=Shop-1",
  `--log-server-address=[::1]:${listenPort}`,
  "--agent-service=default/logs",
  ...more,
];
const info = () => hub.client.get(ClusterInfo, REF);
const shows = (status) => eventually(async () => expect((await info()).status).toMatchObject(status));
const says = (type, reason, message = /./) =>
  eventually(async () =>
    expect(findCondition(await info(), type)).toMatchObject({ reason, message: expect.stringMatching(message) }),
  );
const setSpec = (spec) => hub.client.patch(ClusterInfo, REF, { spec });
const setStatus = (kind, ref, status) => cluster.client.patch(kind, ref, { status }, { subresource: "status" });
const reportsSince = (time) =>
  receivedAfter(time, writesBy(hub.api, hub)).filter(({ objectRef }) => objectRef.resource === ClusterInfo.plural);
const { command } = await berthFor(hub.api);
const logs = (args, { certFile, keyFile } = reader) =>
  command(`fleet logs ${args} --cert=${certFile} --key=${keyFile}`);
const answer = async (path, options = reader, to = port) => {
  const response = await ask(to, path, options);
  return `${response.statusCode} ${await text(response)}`;
};
const closed = (to) => expect(answer(WEB, reader, to)).rejects.toMatchObject({ code: "ECONNREFUSED" });
const noneFollowed = () => eventually(() => followed.size === 0);

test("a hub that is down stalls nothing, and is explained", async () => {
  const loadBalancer = { type: "LoadBalancer", ports: [{ port }] };
  await cluster.client.create(Service, { metadata: { namespace: "default", name: "logs" }, spec: loadBalancer });
  await setStatus(Service, { namespace: "default", name: "logs" }, { loadBalancer: { ingress: [{ ip: "::1" }] } });
  const spec = { nodeName: "node-a", containers: [{ name: "app", image: "app" }] };
  await cluster.apply(pool("lab"), claim("web", mac(1)), {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: "web" },
    spec,
  });
  await cluster.identities.controller();
  controllers.push(...(await Promise.all(ports.map((to) => cluster.startController({ flags: flagsFor(to) })))));
  expect(await addressOf(cluster, "web")).toBe("10.20.0.10");
  await eventually(async () =>
    expect(await cluster.client.list(Event, { namespace: "berth-system" })).toContainEqual(
      expect.objectContaining({
        reason: "HubUnreachable",
        message: expect.stringContaining("no answer from the API server"),
      }),
    ),
  );
  await Promise.all(controllers.map((controller) => controller.ready()));
  renameSync(proxy.kubeconfig({ token: hub.token }), kubeconfig);
});

test("with a new kubeconfig the ClusterInfo is made and filled, and nothing listens without a CA", async () => {
  await says(SYNCED, SYNCED);
  await shows({ loggingCertificate: expect.any(String) });
  const whole = {
    clusterID: (await cluster.get(Namespace, "kube-system")).metadata.uid,
    version: (await cluster.client.request("GET", "/version")).gitVersion,
    kubeVendor: "Other",
    cloudVendor: "Other",
    distributionInfo: { type: "Unknown" },
    apiAddresses: [cluster.api.url],
    nodeCount: 1,
    readyNodeCount: 1,
    nodeList: [
      {
        name: "node-a",
        capacity: { cpu: "4", memory: "8Gi" },
        labels: { "topology.kubernetes.io/zone": "a" },
        conditions: [{ type: "Ready", status: "True" }],
      },
    ],
    poolTotals: { pools: 1, faulty: 0, used: 1, available: 190 },
    pools: [{ name: "default/lab", cidr: "10.20.0.0/24", used: 1, available: 190, released: 0 }],
    loggingEndpoint: { ip: "::1" },
    loggingPort: { name: "https", protocol: "TCP", port },
    loggingCertificate: atob((await cluster.get(Secret, SECRET)).data["tls.crt"]),
    lastChangeTime: expect.any(String),
    conditions: [expect.anything(), expect.objectContaining({ type: LOGS_SERVED, reason: "NoCA" })],
  };
  await eventually(async () => expect((await info()).status).toEqual(whole));
  await Promise.all(ports.map(closed));
});

test("the cluster sends a heartbeat, and may write no other Lease", async () => {
  const { spec } = await eventually(async () => (await hub.client.get(Lease, LEASE)) ?? false);
  expect(spec.holderIdentity).toBe(NAME);
  expect(Date.parse(spec.renewTime)).toBeGreaterThan(performance.timeOrigin);
  const account = clientOf(hub);
  await account.apply(Lease, heartbeatOf(NAME, Date.now()));
  for (const metadata of [
    { ...LEASE, name: "other" },
    { ...LEASE, namespace: "default" },
  ]) {
    await expect(account.apply(Lease, { metadata })).rejects.toMatchObject({ code: 403 });
    await expect(account.create(Lease, { metadata })).rejects.toMatchObject({ code: 403 });
  }
});

test("a burst of nodes shares its writes, and the hub's spec and conditions stay", async () => {
  const own = {
    type: "Joined",
    status: "True",
    reason: "Hub",
    message: "",
    lastTransitionTime: "2020-01-01T00:00:00Z",
  };
  await hub.client.apply(ClusterInfo, { metadata: REF, status: { conditions: [own] } }, { subresource: "status" });
  const spec = { loggingCA: btoa(ca.cert), masterEndpoint: "https://shop-1.invalid" };
  const began = Date.now();
  await setSpec(spec);
  await Promise.all(Array.from({ length: 60 }, (_, n) => cluster.client.create(Node, { metadata: { name: `n${n}` } })));
  await shows({ nodeCount: 61 });
  await says(LOGS_SERVED, "Listening");
  // One a second, and at the start a pass that was under way and one that waited for it.
  expect(reportsSince(began).length).toBeLessThanOrEqual(3 + (Date.now() - began) / 1000);
  expect((await info()).spec).toEqual(spec);
  expect((await info()).status.conditions).toContainEqual(own);
});

describe("the log server", () => {
  let restBegan;

  test("answers in every replica, and passes on only the parameters that it knows", async () => {
    restBegan = Date.now();
    const heartbeat = { type: "Ready", status: "True", lastHeartbeatTime: "2030-01-01T00:00:00Z" };
    await setStatus(
      Node,
      { name: "node-a" },
      { conditions: [{ ...heartbeat, lastTransitionTime: heartbeat.lastHeartbeatTime }] },
    );
    const query =
      "?tailLines=3&sinceSeconds=x&previous=1&timestamps=true&insecureSkipTLSVerifyBackend=true&container=x";
    for (const to of ports)
      await eventually(async () =>
        expect(await answer(WEB + query, reader, to)).toContain(`200 ${WEB}?tailLines=3&timestamps=true\n`),
      );
  });

  test.for([
    ["/containerLogs/default/gone/app", /^404 pods "gone" not found/],
    ["/containerLogs/default/web/other", /^400 container other is not valid/],
    ["/containerLogs/default/..%2Fsecrets/app", /^404 the only route/],
    ["/healthz", /^404 the only route/],
  ])("refuses %s", async ([path, refusal]) => expect(await answer(path)).toMatch(refusal));

  test("admits only listed names from the CA", async () => {
    await expect(answer(WEB, {})).rejects.toThrow(CUT_OFF);
    await expect(answer(WEB, newReader)).rejects.toThrow(CUT_OFF);
    expect(await answer(WEB, pairFor("a-kubelet", ca))).toMatch(/^403 .*spec.loggingClients/);
    const socket = connect({ host: "::1", port, rejectUnauthorized: false, maxVersion: "TLSv1.2", ...reader });
    await once(socket, "secureConnect");
    const renegotiated = new Promise((resolve, reject) => socket.on("error", reject).resume().renegotiate({}, resolve));
    await expect(renegotiated).rejects.toThrow("no renegotiation");
    socket.destroy();
  });

  test("limits streams, and ends each quiet one when its client leaves", async () => {
    const streams = await Promise.all(Array.from({ length: 32 }, () => ask(port, FOLLOW, reader)));
    expect([followed.size, await answer(WEB)]).toEqual([32, expect.stringMatching(/^429/)]);
    for (const stream of streams) stream.destroy();
    await noneFollowed();
    expect(await answer(WEB)).toMatch(/^200/);
  });

  test("takes no more from the kubelet than its client reads", async () => {
    const stream = await ask(port, FOLLOW, reader);
    const [source] = followed;
    const isStalled = () =>
      once(source, "drain", { signal: AbortSignal.timeout(300) }).then(
        () => false,
        () => true,
      );
    let mebibytes = 0;
    do source.write(Buffer.alloc(1 << 20));
    while (++mebibytes < 200 && !(await isStalled()));
    expect(mebibytes).toBeLessThan(100);
    source.end();
    expect(await stream.reduce((sum, piece) => sum + piece.length, 0)).toBe((mebibytes << 20) + "first\n".length);
  });

  test("is read and listed by the berth command", async () => {
    const cases = [
      [command("fleet"), 0, /shop-1 +v1\S+ +Other +Other +1\/61 +1\/1 +1 +190 +Listening +\d+[sm] +\d+[sm] +Synced/],
      [logs("shop-1 default/web --tail 2 --since 1m"), 0, /web\/app\?sinceSeconds=60&tailLines=2\n.\[2J\tdone\n$/],
      [["script", "-qec", logs("shop-1 web").join(" "), "/dev/null"], 0, /\n\\u001b\[2J\tdone/],
      [logs("shop-1 gone"), 1, /shop-1 answers 404: pods "gone" not found/],
      [logs("shop-1 web", newReader), 1, /log server at \[::1\]:\d+[^]*spec.loggingCA/],
    ];
    const results = await Promise.all(cases.map(([args]) => finish(args)));
    expect(results).toMatchObject(cases.map(([, code, pattern]) => said(code, pattern)));
  });

  // A watch that lags can cause a conflict, which stores nothing.
  test("wrote no report meanwhile, not even for a node's heartbeat", () =>
    expect(reportsSince(restBegan).filter(({ responseStatus }) => responseStatus.code !== 409)).toEqual([]));

  test("takes a new CA and a new pair under an open stream, and forgets the old CA", async () => {
    following = new Process(logs("shop-1 web -f"));
    await following.printed("first");
    const tls = { host: "::1", port, rejectUnauthorized: false, ...reader };
    const [earlier, idle] = [connect(tls), connect(tls)];
    earlier.write(`GET ${WEB} HTTP/1.1\r\nhost: logs\r\n\r\n`);
    const [[session]] = await Promise.all([once(earlier, "session"), once(idle, "secureConnect")]);
    expect(await text(earlier)).toContain("connection: close");

    const own = pairFor("logs.invalid", pairFor("an issuer that the hub does not know"));
    await cluster.patch(Secret, SECRET, { data: { "tls.crt": btoa(own.cert), "tls.key": btoa(own.key) } });
    await setSpec({ loggingCA: `\uFEFF${newCA.cert.replaceAll("\n", "\r\n")}` });
    await shows({ loggingCertificate: new X509Certificate(own.cert).toString() });
    await eventually(async () => expect(await answer(WEB, newReader)).toMatch(/^200/));
    await expect(answer(WEB, { ...reader, session })).rejects.toThrow(CUT_OFF);
    idle.write(`GET ${WEB} HTTP/1.1\r\nhost: logs\r\n\r\n`);
    expect(await text(idle).catch(() => "")).toBe("");

    const [source] = followed;
    source.write("second\n");
    await following.printed("second");
    // Each replica learns of the CA and of the pair in its own time.
    const fromTheOther = logs(`shop-1 web --address=[::1]:${ports[1]}`, newReader);
    await eventually(async () => expect(await finish(fromTheOther)).toMatchObject(said(0, /done/)));
  });
});

test("what fails keeps its previous value, and is reported", async () => {
  await Promise.all([
    cluster.delete(Service, "logs"),
    setSpec({ loggingCA: "no certificate" }),
    cluster.patch(Secret, SECRET, { data: { "tls.key": btoa(ca.key) } }),
  ]);
  await says(SYNCED, `${SYNCED}Failed`, /--agent-service default\/logs: it does not exist/);
  await says(LOGS_SERVED, "BadCA", /holds no PEM certificate/);
  await shows({ loggingEndpoint: { ip: "::1" }, loggingPort: { port } });
  expect(await answer(WEB, newReader)).toMatch(/^200/);
});

test("a deleted ClusterInfo is made again, and the port closes with its CA", async () => {
  await hub.client.delete(ClusterInfo, REF);
  await shows({ nodeCount: 61 });
  await Promise.all(ports.map((to) => eventually(() => closed(to))));
});

test("OpenShift is recognised, and its Route is tried after a failing Service", async () => {
  await Promise.all(controllers.map((controller) => controller.kill()));
  expect([(await following.exited).code, following.output]).toEqual([1, expect.stringContaining("broke off")]);
  const Project = { apiVersion: "project.openshift.io/v1", kind: "Project", plural: "projects", namespaced: false };
  const object = ({ apiVersion, kind }, name, fields) => ({ apiVersion, kind, metadata: { name }, ...fields });
  await Promise.all([Project, Route, ClusterVersion].map((kind) => cluster.apply(standInCrd(kind))));
  await cluster.addNamespace("openshift-console");
  const consoleConfig = `clusterInfo: {consoleBaseAddress: "https://console.invalid", masterPublicURL: "https://api.invalid:6443"}`;
  await cluster.apply(
    object(Route, "logs", { spec: { host: "logs.invalid", tls: { termination: "passthrough" } } }),
    object(ClusterVersion, "version", {
      spec: { clusterID: "an-id" },
      status: {
        desired: { version: "4.2" },
        history: [
          { state: "Partial", version: "4.2" },
          { state: "Completed", version: "4.1" },
        ],
        availableUpdates: [{ version: "4.3" }],
        conditions: [{ type: "Failing", status: "True" }],
      },
    }),
    {
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: { namespace: "openshift-console", name: "console-config" },
      data: { "console-config.yaml": consoleConfig },
    },
  );
  await Promise.all([cluster.delete(Secret, SECRET), setSpec({ loggingCA: ca.cert })]);
  await cluster.startController({ flags: flagsFor(port, "--agent-route=default/logs", "--no-leader-election") });
  await shows({
    kubeVendor: "OpenShift",
    clusterID: "an-id",
    consoleURL: "https://console.invalid",
    apiAddresses: ["https://api.invalid:6443"],
    distributionInfo: {
      type: "OCP",
      ocp: { version: "4.1", desiredVersion: "4.2", availableUpdates: ["4.3"], upgradeFailed: true },
    },
    loggingEndpoint: { hostname: "logs.invalid" },
    loggingPort: { port: 443 },
  });
  await says(LOGS_SERVED, "Listening");
});

test("a cluster that died at rest is marked, and a reader without Leases still gets the list", async () => {
  // A copy of this cluster's objects, which no heartbeat can renew.
  const dead = clusterInfoRef("shop-0");
  const [{ status }, { spec }] = await Promise.all([info(), hub.client.get(Lease, LEASE)]);
  const heard = Date.now() - 3 * 3_600_000;
  await hub.client.create(Namespace, { metadata: { name: dead.name } });
  await hub.client.create(ClusterInfo, { metadata: dead });
  await hub.client.patch(ClusterInfo, dead, { status }, { subresource: "status" });
  const metadata = { ...LEASE, namespace: dead.name };
  await hub.client.create(Lease, { metadata, spec: { ...spec, renewTime: microTime(heard) } });

  const withoutLeases = await berthFor(hub);
  const [table, json, limited] = await Promise.all([
    finish(command("fleet")),
    new Process(command("fleet -o json")).result(),
    withoutLeases(`fleet -n ${NAME}`),
  ]);
  expect(table).toMatchObject(said(0, /shop-0 .* 3h +Silent\n[^]*shop-0: Silent\n.*heartbeat has stopped/));
  expect(JSON.parse(json).items).toMatchObject([
    { name: dead.name, state: "Silent", heartbeat: "Silent", lastHeardTime: new Date(heard).toISOString() },
    { name: NAME, heartbeat: "Heard" },
  ]);
  expect(limited).toMatchObject(said(0, /shop-1 .* unknown +\w+\n/));
  expect(limited.output).toContain("may not list Leases");
});

test("behind a silent hub, work goes on, and the berth command doubts what it cannot check", async () => {
  proxy.blackHole();
  await cluster.apply(claim("db", mac(2)));
  expect(await addressOf(cluster, "db")).toBe("10.20.0.11");
  expect(await answer(WEB)).toMatch(/^200/);

  await setSpec({ refresh: "1" });
  const status = { version: "\u001b[2J", loggingCertificate: pairFor("berth-log-server").cert };
  await hub.client.patch(ClusterInfo, REF, { status }, { subresource: "status" });
  await hub.client.create(ClusterInfo, { metadata: { namespace: NAME, name: "shop-2" } });
  const [list, log] = await Promise.all([finish(command("fleet")), finish(logs(`shop-1 web --address=[::1]:${port}`))]);
  expect(list).toMatchObject(said(0, /shop-1 +\\u001b\[2J .*Stale\n/));
  expect(list.output).toContain("shop-1/shop-2 is left out");
  expect(log).toMatchObject(said(1, /did not show the valid certificate/));
});
