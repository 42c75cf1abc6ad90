import { describe, expect, test } from "vitest";
import { parseFlags } from "#runtime/flags";
import { resolveEndpoint } from "./endpoint.js";
import { clusterInfo } from "./feature.js";
import { nodeFields, poolFields } from "./inventory.js";
import { openShiftDistribution, readConsole } from "./openshift.js";
import { Rivalry } from "./rivalry.js";
import { nextStatus } from "./status.js";
import { Survey } from "./survey.js";
import { vendorsOf } from "./vendors.js";

const node = (providerID, labels?) => ({ metadata: { name: providerID, labels }, spec: { providerID } });
const OPENSHIFT = ["project.openshift.io"];
const LISTENING = { ok: true, reason: "Listening", message: "" };

test.each([
  ["v1.30.1-eks-1", [], [], "EKS", "Amazon"],
  ["v1.30.1-gke.1", [], [], "GKE", "Google"],
  ["v1.30.1+IKS", OPENSHIFT, [], "IKS", "IBM"],
  ["v1.13.5+icp", [], [node("vsphere://a")], "ICP", "VSphere"],
  ["v1", OPENSHIFT, [node("aws:///a")], "OpenShift", "Amazon"],
  ["v1", [...OPENSHIFT, "managed.openshift.io"], [], "OpenShiftDedicated", "Other"],
  ["v1", [], [node("azure:///a", { "kubernetes.azure.com/cluster": "a" })], "AKS", "Azure"],
  ["self-built", [], [node("azure:///a")], "Other", "Azure"],
  ["a cloud's name in a path", [], [node("gce://laws-ibm/a")], "Other", "Google"],
  ["one stray node", [], [node("aws:///a"), node("metal://a"), node("metal://b"), node("")], "Other", "Other"],
])("vendors: %s %j", (version, groups, nodes, kubeVendor, cloudVendor) => {
  for (const ordered of [nodes, nodes.toReversed()])
    expect(vendorsOf(version, groups, ordered)).toEqual({ kubeVendor, cloudVendor });
});

describe("the endpoint", () => {
  const source = (object) => ({ ref: { namespace: "a", name: "b" }, read: () => object });
  const balanced = (ingress, spec = {}) => source({ spec, status: { loadBalancer: { ingress: [ingress] } } });
  const service = (type) => balanced({ ip: "10.0.0.2" }, { type, ports: [{ port: 8443 }] });
  const route = (termination) => source({ spec: { host: "route", tls: { termination } } });

  test.each([
    ["an address", { address: "fd00::1" }, { ip: "fd00::1" }, 9472],
    ["a NodePort, with no LoadBalancer", { address: "node", port: 30443 }, { hostname: "node" }, 30443],
    [
      "an Ingress",
      { ingress: balanced({ ip: "10.0.0.1" }, { rules: [{ host: "h" }] }) },
      { ip: "10.0.0.1", hostname: "h" },
      443,
    ],
    ["an Ingress's balancer", { ingress: balanced({ hostname: "elb" }) }, { hostname: "elb" }, 443],
    [
      "an address over an Ingress",
      { address: "h", ingress: balanced({ ip: "::2", hostname: "elb" }) },
      { ip: "::2", hostname: "h" },
      443,
    ],
    ["a Service", { port: 1, service: service("LoadBalancer"), route: route("passthrough") }, { ip: "10.0.0.2" }, 8443],
    [
      "a Route after a Service",
      { service: service("NodePort"), route: route("passthrough") },
      { hostname: "route" },
      443,
    ],
  ])("by %s", (_name, ways, loggingEndpoint, port) =>
    expect(resolveEndpoint({ listenPort: 9472, ...ways }).fields).toEqual({
      loggingEndpoint,
      loggingPort: { name: "https", protocol: "TCP", port },
    }),
  );

  test.each([
    [{ service: service("ClusterIP") }, "--agent-service a/b: it is not a LoadBalancer"],
    [{ ingress: source({}) }, "--agent-ingress a/b: it has no host"],
    [{ route: route("edge") }, "must be passthrough"],
  ])("stays as it was: %#", (ways, problem) =>
    expect(resolveEndpoint({ listenPort: 1, ...ways })).toStrictEqual({
      fields: {},
      problems: [expect.stringContaining(problem)],
    }),
  );
});

test("a version that cannot be read is reported, and keeps its value", async () => {
  const client = {
    request: () => Promise.reject(new Error("refused")),
    async *pages() {},
    watch: () => Promise.reject(new Error("refused")),
  };
  const stop = new AbortController();
  const cache = () => ({ health: { state: "watching" }, values: () => [] });
  const context = { client, cache, on() {}, signal: stop.signal, log: { warn() {} } };
  const survey = new Survey(context, { logServerAddress: {} }, () => {});
  await expect.poll(() => survey.take()).toBeDefined();
  const status = nextStatus({ metadata: {}, status: { version: "v1" } }, await survey.take(), LISTENING, 0);
  stop.abort();
  expect(status).toMatchObject({ version: "v1", nodeCount: 0 });
  expect(status.conditions[0]).toMatchObject({ status: "False", message: expect.stringContaining("the version") });
});

test("the largest cluster fits in etcd, with true totals and its faulty pools", () => {
  const numbers = Array.from({ length: 20_000 }, (_, n) => n);
  const status = (n) => ({
    ipv4: { used: 1, available: 2, released: 0 },
    conditions: [{ type: "Ready", status: "True", reason: n === 9999 ? "Full" : "Ready" }],
  });
  const pools = numbers.map((n) => ({
    metadata: { name: `p${n}` },
    spec: { ipv4Config: { cidr: "10.0.0.0/8" } },
    status: status(n),
  }));
  const fields = { ...nodeFields(numbers.map((n) => node(`${n}`.repeat(20)))), ...poolFields(pools) };
  const written = nextStatus({ metadata: {} }, { fields, problems: [] }, LISTENING, 0);
  expect(JSON.stringify(written).length).toBeLessThan(1.2 * 2 ** 20);
  expect(written).toMatchObject({ nodeCount: 20_000, poolTotals: { pools: 20_000, faulty: 1, used: 20_000 } });
  expect(written.pools[0]).toMatchObject({ name: "p9999", faults: ["Full"] });
  expect(written.conditions[0].message).toContain(`Only ${written.nodeList.length} of 20000 nodes`);
  const stored = { metadata: {}, status: JSON.parse(JSON.stringify(written)) };
  expect(nextStatus(stored, { fields, problems: [] }, LISTENING, 9e9)).toBeUndefined();
});

test("the console's configuration is read as YAML", () => {
  const config = (text) => ({ data: { "console-config.yaml": text } });
  const text = "# consoleBaseAddress: old\r\nclusterInfo:\r\n  consoleBaseAddress: >-\r\n    https://a:1\r\n";
  expect(readConsole(config(text))).toEqual({ consoleURL: "https://a:1" });
  expect(readConsole(undefined)).toEqual({});
  expect(() => readConsole(config("clusterInfo: ["))).toThrow("openshift-console/console-config");
  expect(openShiftDistribution(undefined).ocp).toEqual({ version: "3", desiredVersion: "3" });
});

test("two clusters under one name take slow turns, and say so", () => {
  const rivalry = new Rivalry();
  expect([rivalry.mayOverwrite("rebuilt", 0), rivalry.problems(0)]).toEqual([true, []]);
  rivalry.wrote("own");
  expect([1000, 2000, 61_000].map((now) => rivalry.mayOverwrite("rival", now))).toEqual([true, false, true]);
  expect(rivalry.problems(62_000)).toEqual([expect.stringContaining("rival")]);
  expect(rivalry.problems(600_000)).toEqual([]);
});

test.each([
  [[], ["--hub-kubeconfig: cluster-info needs it", "--cluster-name: cluster-info needs it"]],
  [
    ["--hub-kubeconfig=a", "--cluster-name=a.b", "--agent-address=a:443", "--agent-route=logs"],
    [/--cluster-name: "a.b"/, /--agent-address: .*--agent-port/, /--agent-route: .*namespace\/name/],
  ],
])("flags: %j", (args, errors) =>
  expect(parseFlags(clusterInfo, args)).toEqual({ errors: errors.map((error) => expect.stringMatching(error)) }),
);
