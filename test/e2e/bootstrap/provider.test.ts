import { createPrivateKey, createPublicKey, X509Certificate } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer as createHttpsServer } from "node:https";
import { createServer } from "node:net";
import { describe, expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { K0sControllerConfig as Controller, K0sWorkerConfig as Worker } from "#api/bootstrap-kinds";
import { crds } from "#api/crds";
import { Cluster, Machine, MachinePool } from "#capi/kinds";
import { findCondition } from "#kube/conditions";
import { Event, Secret } from "#kube/kinds";
import { ownedBy } from "#kube/object";
import { ApiServer } from "#sandbox/api-server";
import { clientOf } from "#sandbox/client";
import { eventually } from "#sandbox/eventually";
import { nextPort } from "#sandbox/ports";
import {
  addCluster,
  addMachine,
  base64,
  decoded,
  joinConfigOf,
  kubeconfigOf,
  markInitialized,
  putSecret,
} from "../../harness/bootstrap.js";
import { useCluster } from "../../harness/cluster.js";
import { comesToFail } from "../../harness/refusal.js";
import { expectCovered, isBootstrapCrd } from "../../harness/schema.js";
import { standInCrd, upstreamCrd } from "../../harness/upstream.js";

const [cluster, api] = await Promise.all([useCluster(), ApiServer.start({ flags: ["--enable-bootstrap-token-auth"] })]);
const { client } = cluster;
const workload = clientOf(api);
await cluster.apply(
  upstreamCrd(Cluster, { status: true }),
  upstreamCrd(Machine, { status: true }),
  standInCrd(MachinePool),
);
await addCluster(client, "lab", api);
// Two at once, so that every test is also a race.
const start = (...flags) =>
  cluster.startController({ flags: ["--controllers=bootstrap", "--no-leader-election", ...flags] });
const controllers = await Promise.all([start(), start()]);

const PASSWORD = "correct-horse-battery";
const namespace = "default";
const setStatus = (name, status) => client.patch(Machine, { namespace, name }, { status }, { subresource: "status" });
const reports = (name, wanted, kind = Worker, type = "Ready") =>
  eventually(async () => {
    const config = await cluster.get(kind, `${name}-config`);
    expect(findCondition(config, type)).toMatchObject(wanted);
    return config;
  });
const fails = async (name, message, kind = Worker) => {
  const { status } = await reports(name, { status: "False", message: expect.stringMatching(message) }, kind);
  expect(Object.keys(status)).toEqual(["conditions"]);
  expect(findCondition({ metadata: {}, status }, "DataSecretAvailable").status).toBe("False");
};
const dataOf = async (name, kind = Worker) => {
  await reports(name, { status: "True" }, kind);
  return decoded(await cluster.get(Secret, `${name}-config`), "value");
};
const tokenIn = (data) => joinConfigOf(data).users[0].user.token;
const tokensOf = async (name) =>
  (await workload.list(Secret, { namespace: "kube-system" })).filter((secret) =>
    decoded(secret, "description").endsWith(`/${name}-config`),
  );
const expiryOf = async (name) => Date.parse(decoded((await tokensOf(name))[0], "expiration"));
const whoIs = async (token) =>
  (
    await clientOf({ kubeconfig: api.writeKubeconfig({ token }) }).request(
      "POST",
      "/apis/authentication.k8s.io/v1/selfsubjectreviews",
      { body: {} },
    )
  ).status.userInfo.username;

describe("a worker", () => {
  test("gets a Secret by both contracts, with a token that the workload cluster accepts", async () => {
    const secretMetadata = { labels: { team: "a", "cluster.x-k8s.io/cluster-name": "other" } };
    const { metadata } = await addMachine(client, "lab", "w1", { secretMetadata });
    const data = await dataOf("w1");
    expect((await cluster.get(Worker, "w1-config")).status).toMatchObject({
      dataSecretName: "w1-config",
      ready: true,
      initialization: { dataSecretCreated: true },
    });
    expect(await cluster.get(Secret, "w1-config")).toMatchObject({
      type: "cluster.x-k8s.io/secret",
      data: { format: base64("cloud-config") },
      metadata: {
        labels: { team: "a", "cluster.x-k8s.io/cluster-name": "lab" },
        ownerReferences: [{ uid: metadata.uid, controller: true }],
      },
    });
    expect(joinConfigOf(data)).toMatchObject({
      "current-context": "k0s",
      clusters: [{ cluster: { server: api.url, "certificate-authority-data": base64(readFileSync(api.certificate)) } }],
      users: [{ name: "kubelet-bootstrap" }],
    });
    expect(await eventually(() => whoIs(tokenIn(data)))).toBe(`system:bootstrap:${tokenIn(data).slice(0, 6)}`);
    expect(await tokensOf("w1")).toHaveLength(1);
    expect(data).toContain("K0S_VERSION=v1.33.1+k0s.0");
  });

  test("waits for the control plane and for the end of a pause, and never makes a CA", async () => {
    await addCluster(client, "new", api, { fresh: true });
    await addMachine(client, "new", "w2");
    await fails("w2", /ControlPlaneInitialized/);
    await markInitialized(client, "new");
    await fails("w2", /new-ca is missing/);
    await cluster.patch(Cluster, "new", { spec: { paused: true } });
    await reports("w2", { status: "True" }, Worker, "Paused");
    await putSecret(client, "new-ca", { "tls.crt": readFileSync(api.certificate) });
    await cluster.patch(Cluster, "new", { spec: { paused: false } });
    await dataOf("w2");
    await reports("w2", { status: "False" }, Worker, "Paused");
  });

  test("makes no token while its data cannot be made, and reads only its own namespace", async () => {
    await cluster.addNamespace("other");
    await client.create(Secret, { metadata: { namespace: "other", name: "login" }, data: { key: base64("theirs") } });
    await client.request("POST", "/api/v1/namespaces/default/configmaps", {
      body: { metadata: { name: "motd" }, data: { key: "hello" } },
    });
    const files = [
      { path: "/etc/login", contentFrom: { secretRef: { name: "login", key: "key" } } },
      { path: "/etc/motd", contentFrom: { configMapRef: { name: "motd", key: "key" } } },
    ];
    const provisioner = { customUserDataRef: { secretRef: { name: "login", key: "custom" } } };
    await addMachine(client, "lab", "w3", { files, provisioner });
    await fails("w3", /files\[0\].contentFrom: there is no Secret login in default/);
    await putSecret(client, "login", { key: PASSWORD, custom: `a: [${PASSWORD}\nb: }` });
    await fails("w3", /customUserDataRef is not valid YAML/);
    expect(await tokensOf("w3")).toEqual([]);
    await putSecret(client, "login", { key: PASSWORD, custom: "timezone: UTC" });
    expect(parse(await dataOf("w3")).write_files.slice(0, 2)).toEqual([
      { path: "/etc/login", permissions: "0600", content: PASSWORD },
      { path: "/etc/motd", permissions: "0644", content: "hello" },
    ]);
    expect(await tokensOf("w3")).toHaveLength(1);
  });

  test("leaves alone a Secret of its name that is not its own, and reports one that it cannot write", async () => {
    const before = await putSecret(client, "w4-config", { value: PASSWORD });
    await addMachine(client, "lab", "w4");
    await addMachine(client, "lab", "w5", { secretMetadata: { labels: { "not a label": "" } } });
    await fails("w4", /does not belong to this K0sWorkerConfig/);
    await fails("w5", /not a label/);
    expect(await cluster.get(Secret, "w4-config")).toEqual(before);
    expect([...(await tokensOf("w4")), ...(await tokensOf("w5"))]).toEqual([]);
  });

  test("is not held up by a cluster that hangs, whose own workers keep their token through a crash", async () => {
    const port = nextPort();
    const silent = createServer((socket) => socket.on("error", () => {})).listen(port, api.address);
    onTestFinished(() => void silent.close());
    await addCluster(client, "down", api, { port });
    await Promise.all(Array.from({ length: 20 }, (_, n) => addMachine(client, "down", `d${n}`)));
    await addMachine(client, "lab", "w6");
    await dataOf("w6");
    await fails("d0", /cannot use the workload cluster default\/down/);
    const before = decoded(await cluster.get(Secret, "d0-config"), "value");

    await Promise.all(controllers.map((controller) => controller.kill()));
    await putSecret(client, "down-kubeconfig", { value: kubeconfigOf(api) });
    await Promise.all(controllers.map((controller) => controller.start().ready()));
    expect(await dataOf("d0")).toBe(before);
    expect((await tokensOf("d0")).map((secret) => decoded(secret, "token-id"))).toEqual([tokenIn(before).slice(0, 6)]);
  });
});

describe("controllers", () => {
  const fileIn = (data, path) => parse(data).write_files.find((file) => file.path === `/var/lib/k0s/pki/${path}`);

  test("have one first, which gets one set of certificates; the others join it", async () => {
    await addCluster(client, "cp", api, { fresh: true });
    await addMachine(client, "cp", "c9", { secretMetadata: { labels: { team: "a" } } }, Controller);
    const first = await dataOf("c9", Controller);
    expect(joinConfigOf(first)).toBeUndefined();
    expect(await tokensOf("c9")).toEqual([]);
    expect((await cluster.get(Secret, "c9-config")).metadata.labels.team).toBe("a");
    for (const [suffix, path] of Object.entries({ ca: "ca", etcd: "etcd/ca", proxy: "front-proxy-ca", sa: "sa" })) {
      const secret = await cluster.get(Secret, `cp-${suffix}`);
      const [crt, key] = [decoded(secret, "tls.crt"), decoded(secret, "tls.key")];
      expect(secret.metadata.ownerReferences).toMatchObject([{ apiVersion: Cluster.apiVersion, name: "cp" }]);
      expect(fileIn(first, `${path}.key`)).toMatchObject({ permissions: "0600", content: key });
      expect(fileIn(first, `${path}.${suffix === "sa" ? "pub" : "crt"}`).content).toBe(crt);
      expect(createPublicKey(crt).equals(createPublicKey(createPrivateKey(key)))).toBe(true);
      if (suffix === "sa") continue;
      const certificate = new X509Certificate(crt);
      expect([certificate.ca, certificate.subject, certificate.verify(certificate.publicKey)]).toEqual([
        true,
        "CN=kubernetes",
        true,
      ]);
    }

    await addMachine(client, "cp", "c1", {}, Controller);
    await fails("c1", /first controller, Machine c9/, Controller);
    await cluster.patch(Machine, "c9", { spec: { bootstrap: { dataSecretName: "c9-config" } } });
    await fails("c1", /no other Machine has an address/, Controller);
    await setStatus("c9", { phase: "Running", addresses: [{ type: "InternalIP", address: "fd00::9" }] });
    const joining = await dataOf("c1", Controller);
    expect(joinConfigOf(joining)).toMatchObject({
      clusters: [{ cluster: { server: "https://[fd00::9]:9443" } }],
      users: [{ name: "controller-bootstrap" }],
    });
    expect(joining).not.toContain("PRIVATE KEY");
    expect(decoded((await tokensOf("c1"))[0], "usage-controller-join")).toBe("true");
  });

  test("choose another first if that Machine goes before the cluster starts", async () => {
    await addCluster(client, "again", api, { fresh: true });
    await addMachine(client, "again", "a1", {}, Controller);
    const before = await dataOf("a1", Controller);
    await addMachine(client, "again", "a2", {}, Controller);
    await cluster.delete(Machine, "a1");
    expect(fileIn(await dataOf("a2", Controller), "ca.key")).toEqual(fileIn(before, "ca.key"));
  });

  test("join a running cluster at its endpoint, even as the oldest Machine", async () => {
    const k0sApiPort = nextPort();
    const tls = { cert: readFileSync(api.certificate), key: readFileSync(api.certificate.replace(/crt$/, "key")) };
    const server = createHttpsServer(tls, (_, response) => response.writeHead(401).end()).listen(
      k0sApiPort,
      api.address,
    );
    onTestFinished(() => void server.close());
    await once(server, "listening");
    await addMachine(client, "lab", "late", { k0s: { spec: { api: { k0sApiPort } } } }, Controller);
    expect(joinConfigOf(await dataOf("late", Controller)).clusters[0].cluster.server).toBe(
      `https://${api.address}:${k0sApiPort}`,
    );
  });
});

test("a token is renewed until its Machine has a Node or goes, and a pool's is rotated", async () => {
  await Promise.all(controllers.map((controller) => controller.kill()));
  const names = ["waits", "joins", "goes"];
  for (const name of names) await addMachine(client, "lab", name);
  const spec = { clusterName: "lab", template: { spec: { version: "v1.32.4-k0s.1" } } };
  const pool = await client.create(MachinePool, { metadata: { namespace, name: "pool" }, spec });
  await client.create(Worker, {
    metadata: { namespace, name: "pool-config", ownerReferences: ownedBy(MachinePool, pool) },
  });
  await start("--join-token-seconds=10");
  const [waits, joins, goes, pooled] = await Promise.all([...names, "pool"].map((name) => dataOf(name)));
  expect(pooled).toContain("K0S_VERSION=v1.32.4+k0s.1");
  expect(pooled).not.toMatch(/hostname-override|machine-name/);

  await setStatus("joins", { nodeRef: { name: "joins" } });
  await cluster.delete(Machine, "goes");
  await eventually(async () => {
    for (const name of ["joins", "goes"]) expect(await expiryOf(name)).toBeLessThan(Date.now());
  });
  for (const data of [joins, goes, pooled]) await comesToFail(() => whoIs(tokenIn(data)), "Unauthorized");
  await eventually(() => whoIs(tokenIn(waits)));
  await eventually(async () => whoIs(tokenIn(await dataOf("pool"))));
  expect(await dataOf("waits")).toBe(waits);
  expect(await tokensOf("waits")).toHaveLength(1);
});

test("no secret has reached a log, an Event or a status", async () => {
  const objects = await Promise.all([Event, Worker, Controller].map((kind) => client.list(kind)));
  expect(objects[0].length).toBeGreaterThan(0);
  const text = JSON.stringify(objects) + cluster.daemons.map(({ logs }) => logs).join();
  const tokens = (await workload.list(Secret, { namespace: "kube-system" })).map((secret) =>
    decoded(secret, "token-secret"),
  );
  const admin = JSON.parse(kubeconfigOf(api)).users[0].user.token;
  // H4sI starts every join token.
  for (const secret of [...tokens, admin, PASSWORD, base64(PASSWORD), "PRIVATE KEY", "H4sI"])
    expect(text).not.toContain(secret);
});

describe("the CRDs", () => {
  const file = (fields) => ({ files: [{ path: "/a", content: "", ...fields }] });
  const refusals = [];

  test.for<[string, string, object]>([
    ["version", "like v1.33.1", { version: "$(x)" }],
    ["files[0].path", "absolute", file({ path: "a" })],
    ["files[0].permissions", "octal", file({ permissions: "rw" })],
    ["files[0]", "one of content and contentFrom", file({ content: undefined })],
    ["files[0].contentFrom", "one of secretRef and configMapRef", file({ content: undefined, contentFrom: {} })],
    ["files[1]", "Duplicate", { files: [...file().files, ...file().files] }],
    [
      "provisioner.customUserDataRef.secretRef.name",
      "this namespace",
      { provisioner: { customUserDataRef: { secretRef: { name: "other/login", key: "key" } } } },
    ],
    ["provisioner.type", "PowerShell", { provisioner: { type: "powershell" } }],
    ["provisioner.platform", "Windows", { provisioner: { platform: "windows" } }],
    ["downloadURL", "https or oci", { downloadURL: "ftp://a/k0s" }],
    ["k0sInstallDir", "absolute", { k0sInstallDir: "bin" }],
    ["workingDir", "absolute", { workingDir: "etc" }],
    ["tunneling.enabled", "no tunnel", { tunneling: { enabled: true } }],
  ])("refuse spec.%s: %s", async ([field, cause, spec]) => {
    const message = await client.create(Controller, { metadata: { namespace, name: "bad" }, spec }).then(
      () => "accepted",
      (error) => error.message,
    );
    refusals.push(message);
    expect(message).toContain(`spec.${field}: `);
    expect(message).toContain(cause);
  });

  test("have the contract's labels, no rule that the table leaves out, and no field without a description", () => {
    const own = crds().filter(isBootstrapCrd);
    expect(own).toHaveLength(4);
    for (const crd of own) {
      expectCovered(crd, refusals);
      expect(crd.metadata.labels).toMatchObject({
        "cluster.x-k8s.io/v1beta1": "v1alpha1",
        "cluster.x-k8s.io/v1beta2": "v1alpha1",
      });
    }
  });
});
