import { expect, test } from "vitest";
import { addressOf, leadsToMachines, slicesFor } from "./slices.js";

const cluster = {
  metadata: { name: "guest" },
  spec: { platform: { type: "KubeVirt", kubevirt: { generateID: "x" } } },
};
const machine = (addresses = [], name = "m") => ({
  metadata: { name },
  status: { addresses: addresses.map((address) => ({ type: "InternalIP", address })) },
});
const tenant = (name) => ({ "cluster.x-k8s.io/tenant-service-name": "web", "cluster.x-k8s.io/cluster-name": name });

test.each([
  ["the first, and not the overlay's", ["10.0.0.5", "10.244.0.1"], "10.0.0.5", undefined],
  ["none that is malformed", ["", "host", "10.0.0.5/24", "010.0.0.5", "1::2::3", " 10.0.0.6 "], "10.0.0.6", undefined],
  ["no link-local one", ["169.254.0.2", "fe80::1", "fd00::1%eth0", "fd00::2"], undefined, "fd00::2"],
  [
    "no special one",
    ["0.0.0.0", "127.0.0.1", "224.0.0.1", "::", "::1", "ff02::1", "::ffff:1.2.3.4"],
    undefined,
    undefined,
  ],
  ["in canonical form", ["FD00:0:0::05"], undefined, "fd00::5"],
])("addresses: %s", (_name, addresses, v4, v6) => {
  expect([addressOf(machine(addresses), "IPv4"), addressOf(machine(addresses), "IPv6")]).toEqual([v4, v6]);
});

test.each([
  ["the ingress", "default-ingress-passthrough-service-x", {}, {}, true],
  ["another guest's ingress", "default-ingress-passthrough-service-xy", {}, {}, false],
  ["a tenant's", "a", tenant("guest"), {}, true],
  ["another guest's tenant's", "a", tenant("other"), {}, false],
  ["one with a selector", "a", tenant("guest"), { selector: { app: "a" } }, false],
  ["any other of the cluster's", "a", { "cluster.x-k8s.io/cluster-name": "guest" }, {}, false],
])("Services: %s", (_name, name, labels, spec, want) => {
  expect(leadsToMachines({ metadata: { name, labels }, spec }, cluster)).toBe(want);
});

const interfaces = [{}, { ports: [{ name: "http", port: 8080 }] }];
const vm = { metadata: { name: "vm" }, spec: { template: { spec: { domain: { devices: { interfaces } } } } } };
const service = (port) => ({ metadata: { name: "s" }, spec: { ipFamilies: ["IPv4"], ports: [{ port: 80, ...port }] } });

test.each([
  [{ targetPort: 30_080 }, [30_080]],
  [{ targetPort: "http" }, [8080]],
  [{ targetPort: "http", protocol: "UDP" }, []],
  [{ targetPort: "https" }, []],
])("a target port is never 0: %j", (port, numbers) => {
  const { slices, problem } = slicesFor(cluster, service(port), machine(), vm);
  expect(slices[0].ports.map((it) => it.port)).toEqual(numbers);
  expect(problem === undefined).toBe(numbers.length > 0);
});

test("long names fit, and stay apart", () => {
  const nameFor = (end) =>
    slicesFor(cluster, service(), machine([], "m".repeat(252) + end), vm).slices[0].metadata.name;
  expect(nameFor("a")).toHaveLength(253);
  expect(nameFor("a")).not.toBe(nameFor("b"));
});
