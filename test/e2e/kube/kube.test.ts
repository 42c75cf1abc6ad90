import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { pino } from "pino";
import { describe, expect, test, vi } from "vitest";
import { stringify } from "yaml";
import { Client } from "#kube/client";
import { Connection } from "#kube/connection";
import { Events } from "#kube/events";
import { Informer } from "#kube/informer";
import { Event, Lease } from "#kube/kinds";
import { Election } from "#kube/leader";
import { eventually } from "#sandbox/eventually";
import { scratchFolder } from "#sandbox/isolation";
import { useCluster } from "../../harness/cluster.js";
import { ApiProxy } from "../../harness/proxy.js";

// Without the watch cache, a compaction of etcd reaches the watches.
const cluster = await useCluster({ crds: false, flags: ["--watch-cache=false"] });
const admin = cluster.client;
const log = pino({ level: "silent" });
const folder = scratchFolder("kube");

const ConfigMap = { apiVersion: "v1", kind: "ConfigMap", plural: "configmaps", namespaced: true };
const put = (namespace, name, data = {}) => admin.apply(ConfigMap, { metadata: { namespace, name }, data });
const connect = (kubeconfig, options) => new Client(Connection.load({ kubeconfig }), { name: "test", ...options });
const readDefault = (client) => client.list(ConfigMap, { namespace: "default" });
const adminConfig = () => JSON.parse(readFileSync(cluster.api.kubeconfig, "utf8"));

function file(name, content) {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

function signalFor({ onTestFinished }) {
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  return stop.signal;
}

/** A server that gives each answer in turn, and the last from then on. An empty one is silence. */
async function scripted(name, answers) {
  const paths = [];
  const server = createServer((request, response) => {
    const [code, body, headers] = answers[Math.min(paths.push(request.url), answers.length) - 1];
    if (code) response.writeHead(code, headers).end(body);
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const config = adminConfig();
  config.clusters[0].cluster = {
    server: `http://127.0.0.1:${server.address().port}/k8s/local/`,
    "insecure-skip-tls-verify": true,
  };
  return { paths, client: connect(file(name, JSON.stringify(config))) };
}

describe.concurrent("the client", () => {
  const throttled = [429, "slow down", { "retry-after": "0.01" }];

  test("gives up on a silent server, and names it", async () => {
    const { client } = await scripted("silent", [[]]);
    await expect(readDefault(client.with({ timeoutMs: 200 }))).rejects.toThrow(
      /^no answer from the API server at 127.0.0.1:\d+: the request timed out$/,
    );
  });

  test("waits out a 429, below the server's own path", async () => {
    const { client, paths } = await scripted("throttled", [throttled, throttled, [200, '{"items":[],"metadata":{}}']]);
    expect(await readDefault(client)).toEqual([]);
    expect(paths).toEqual(Array(3).fill("/k8s/local/api/v1/namespaces/default/configmaps?limit=500"));
  });

  test("reports a 429 that lasts", async () => {
    const { client, paths } = await scripted("overloaded", [throttled]);
    await expect(readDefault(client)).rejects.toMatchObject({ code: 429, message: "429: slow down" });
    expect(paths).toHaveLength(5);
  });

  test("compares and swaps, and takes a missing object calmly", async () => {
    const first = await put("default", "swap", { a: "1" });
    await admin.replace(ConfigMap, { ...first, data: { a: "2" } });
    await expect(admin.replace(ConfigMap, first)).rejects.toMatchObject({ code: 409 });
    await expect(admin.delete(ConfigMap, first.metadata)).rejects.toMatchObject({ code: 409 });
    const ref = { namespace: "default", name: "swap" };
    await admin.delete(ConfigMap, ref);
    await admin.delete(ConfigMap, ref);
    expect(await admin.get(ConfigMap, ref)).toBeUndefined();
  });

  test("applies exactly one manager's fields", async () => {
    const apply = (manager, data) =>
      admin.apply(ConfigMap, { metadata: { namespace: "default", name: "shared" }, data }, { manager });
    await apply("one", { dropped: "1", contested: "1", kept: "1" });
    await apply("two", { contested: "2", other: "2" });
    expect((await apply("one", { kept: "1" })).data).toEqual({ kept: "1", contested: "2", other: "2" });
  });
});

describe("a kubeconfig", () => {
  test.for([
    ["CRLF", (text) => text.replaceAll("\n", "\r\n")],
    ["a BOM", (text) => `\uFEFF${text}`],
  ])("may have %s", async ([name, spoil]) => {
    expect(await readDefault(connect(file(name, spoil(stringify(adminConfig())))))).toBeInstanceOf(Array);
  });

  test.for([
    ["is missing", { kubeconfig: join(folder, "nowhere") }, /cannot read the kubeconfig .*nowhere: .*no such file/],
    ["is empty", { kubeconfig: file("empty", "") }, /cannot read the kubeconfig .*empty: it is empty$/],
    [
      "is not YAML",
      { kubeconfig: file("torn", "token: secret\n  b: [") },
      /^cannot read the kubeconfig .*torn: [^\n]*$/,
    ],
    [
      "lacks the context",
      { kubeconfig: cluster.api.kubeconfig, kubecontext: "prod" },
      /context "prod" \(it has: sandbox\).*--kubecontext/,
    ],
  ])("that %s is explained", ([, options, message]) => {
    expect(() => Connection.load(options)).toThrow(message);
  });

  test("may name a token file, whose token rotates under a running informer", async (context) => {
    await cluster.addNamespace("rotation");
    const { token } = await cluster.identities.serviceAccount("rotating", "cluster-admin");
    file("token", "expired\n");
    const config = adminConfig();
    config.users[0].user = { tokenFile: "token" };
    const informer = new Informer(connect(file("rotating", JSON.stringify(config))), ConfigMap, {
      log,
      namespace: "rotation",
    });
    void informer.run(signalFor(context));
    await eventually(() => expect(informer.health.cause).toMatch(/token .* has expired/));
    file("token", `${token}\n`);
    await put("rotation", "a");
    await eventually(() => expect(informer.get("rotation/a")).toBeDefined());
  });
});

/** An informer on a new namespace, behind a proxy, with all that it tells and how often it has listed. */
async function follow(context, namespace, options) {
  await cluster.addNamespace(namespace);
  await Promise.all(["kept", "deleted", "remade"].map((name) => put(namespace, name)));
  const proxy = await ApiProxy.start(cluster.api);
  const client = connect(proxy.kubeconfig());
  const seen = { changes: [], states: [], lists: 0 };
  const pages = client.pages.bind(client);
  client.pages = async function* (...args) {
    yield* pages(...args);
    seen.lists++;
  };
  const informer = new Informer(client, ConfigMap, {
    log,
    namespace,
    onHealth: ({ state }) => seen.states.push(state),
    ...options,
  });
  void informer.run(signalFor(context));
  await eventually(() => informer.health.state === "watching");
  informer.onChange((key, now, before) => seen.changes.push(`${!now ? "-" : before ? "~" : "+"}${key.split("/")[1]}`));
  seen.changes.length = 0;

  const change = async () => {
    for (const name of ["deleted", "remade"]) await admin.delete(ConfigMap, { namespace, name });
    for (const name of ["new", "remade"]) await put(namespace, name);
  };
  const caughtUp = () =>
    eventually(() => {
      expect(seen.changes).toEqual(
        expect.toBeOneOf([
          ["-deleted", "-remade", "+new", "+remade"],
          ["-deleted", "+new", "-remade", "+remade"],
        ]),
      );
      expect(informer.health.state).toBe("watching");
    });
  return { proxy, informer, seen, change, caughtUp };
}

describe("an informer", () => {
  test.concurrent("lists in pages", async (context) => {
    await cluster.addNamespace("paged");
    await Promise.all(
      Array.from({ length: 501 }, (_, i) =>
        admin.create(ConfigMap, { metadata: { namespace: "paged", name: `c${i}` } }),
      ),
    );
    const sizes = [];
    for await (const { items } of admin.pages(ConfigMap, { namespace: "paged" })) sizes.push(items.length);
    expect(sizes).toEqual([500, 1]);
    const informer = new Informer(admin, ConfigMap, { log, namespace: "paged" });
    void informer.run(signalFor(context));
    await informer.synced;
    expect([...informer.values()]).toHaveLength(501);
    expect(informer.get("paged/c0").metadata.managedFields).toBeUndefined();
  });

  test.concurrent("resumes after a reset without listing again", async (context) => {
    const { proxy, informer, seen, change, caughtUp } = await follow(context, "reset");
    proxy.refuse();
    await eventually(() => informer.health.state === "broken");
    await change();
    proxy.restore();
    await caughtUp();
    expect(seen.lists).toBe(1);
  });

  test.concurrent("notices a black hole", async (context) => {
    const { proxy, seen, change, caughtUp } = await follow(context, "hole", { watchSeconds: 1, graceMs: 1000 });
    proxy.blackHole();
    await change();
    await eventually(() => seen.states.includes("broken"));
    proxy.restore();
    await caughtUp();
  });

  test.concurrent("waits for a CRD that appears late", async (context) => {
    const Widget = { apiVersion: "example.com/v1", kind: "Widget", plural: "widgets", namespaced: false };
    const informer = new Informer(admin, Widget, { log });
    void informer.run(signalFor(context));
    await eventually(() => informer.health.state === "absent");
    const versions = [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema: { type: "object" } } }];
    await cluster.apply(
      {
        apiVersion: "apiextensions.k8s.io/v1",
        kind: "CustomResourceDefinition",
        metadata: { name: "widgets.example.com" },
        spec: { group: "example.com", scope: "Cluster", names: { kind: "Widget", plural: "widgets" }, versions },
      },
      { apiVersion: Widget.apiVersion, kind: "Widget", metadata: { name: "w" } },
    );
    await eventually(() => expect(informer.get("w")).toBeDefined());
  });

  test.concurrent("outlives a listener that throws", async (context) => {
    const { informer, change, caughtUp } = await follow(context, "thrown");
    informer.onChange(() => {
      throw new Error("odd object");
    });
    await change();
    await caughtUp();
  });

  test("lists again after a compaction, and shows a remade object as deleted, then created", async (context) => {
    const { proxy, informer, seen, change, caughtUp } = await follow(context, "compacted");
    proxy.refuse();
    await eventually(() => informer.health.state === "broken");
    await change();
    await cluster.api.compact();
    proxy.restore();
    await caughtUp();
    expect(seen.lists).toBe(2);
  });
});

describe.concurrent("an election", () => {
  const candidate = (client, name, identity, durationMs, namespace = "default") =>
    new Election(client, { lease: { namespace, name }, identity, log, durationMs });

  test("has one winner, who hands over on resigning", async (context) => {
    const signal = signalFor(context);
    const all = ["a", "b", "c"].map((identity) => candidate(admin, "race", identity, 15_000));
    await Promise.race(all.map((election) => election.win(signal)));
    const [first, ...others] = all.filter(({ leading }) => leading);
    expect(others).toEqual([]);
    await first.resign();
    await eventually(() => expect(all.filter(({ leading }) => leading)).toHaveLength(1));
    expect(first.leading).toBe(false);
    expect((await cluster.get(Lease, "race")).spec.leaseTransitions).toBe(1);
  });

  test("is handed over within 2 s, in the best of several tries", async (context) => {
    const signal = signalFor(context);
    let tries = 0;
    await eventually(async () => {
      const [name, client] = [`swift-${++tries}`, admin.with({})];
      const reads = vi.spyOn(client, "get").mock;
      const old = candidate(admin, name, "old");
      await old.win(signal);
      const won = candidate(client, name, "next").win(signal);
      // The worst moment is just after the stand-by has looked.
      await eventually(() => reads.settledResults[0]?.type === "fulfilled");
      await old.resign();
      const began = performance.now();
      await won;
      expect(performance.now() - began).toBeLessThan(2000);
    });
  });

  test("ends for a leader that is cut off before it begins for the next", async (context) => {
    const signal = signalFor(context);
    const proxy = await ApiProxy.start(cluster.api);
    const [old, next] = [
      candidate(connect(proxy.kubeconfig()), "cut", "old", 3000),
      candidate(admin, "cut", "next", 15_000),
    ];
    await old.win(signal);
    const held = old.hold(signal);
    proxy.refuse();
    await next.win(signal);
    expect([old.leading, next.leading]).toEqual([false, true]);
    await held;
  });

  test("says why it cannot use the Lease", async (context) => {
    const election = candidate(admin, "lease", "a", 15_000, "nowhere");
    void election.win(signalFor(context));
    await eventually(() => expect(election.trouble).toBe('namespaces "nowhere" not found'));
  });
});

test("Events reach their object, whatever its name, and a flood is cut short", async () => {
  await cluster.addNamespace("events");
  const { metadata } = await put("events", `${"a".repeat(199)}.${"b".repeat(53)}`);
  const events = new Events(admin, "berth-controller", log);
  for (let i = 0; i < 1000; i++) events.warn(ConfigMap, metadata, "Broken", "x".repeat(2000));
  const list = () => admin.list(Event, { namespace: "events", fieldSelector: `involvedObject.uid=${metadata.uid}` });
  await eventually(async () => expect((await list()).length).toBeGreaterThanOrEqual(100));
  const stored = await list();
  expect(stored.length).toBeLessThan(150);
  expect(stored[0]).toMatchObject({ type: "Warning", reason: "Broken", source: { component: "berth-controller" } });
});
