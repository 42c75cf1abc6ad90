import { beforeAll, describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { crds } from "#api/crds";
import { VirtualMachineNetworkConfig as Claim, IPPool } from "#api/kinds";
import { Lease } from "#kube/kinds";
import { VERSION } from "#runtime/version";
import { eventually } from "#sandbox/eventually";
import { useCluster } from "../../harness/cluster.js";
import { finish, kubectlFor } from "../../harness/kubectl.js";
import { addressOf, claim, mac, pool } from "../../harness/objects.js";
import { program } from "../../harness/programs.js";
import { ApiProxy } from "../../harness/proxy.js";
import { staticPodSet } from "../../harness/rollout.js";
import { expectCovered, isBootstrapCrd } from "../../harness/schema.js";
import { workload } from "../../harness/workloads.js";

// The tests run in order: the first ones have no CRDs, and leave them and a controller to the rest.
const cluster = await useCluster({ crds: false });
const kubectl = kubectlFor(cluster);

const runController = async (...flags) => finish([process.execPath, await program("berth-controller"), ...flags]);
const notReady = (daemon, reason) =>
  eventually(async () =>
    expect(await daemon.get("/readyz")).toEqual({ status: 503, body: expect.stringMatching(reason) }),
  );

describe("the program", () => {
  test("prints its version, and all that is wrong with its flags", async () => {
    const [version, wrong] = await Promise.all([
      runController("--version"),
      runController("--threadiness=0", "--controllers", "-nope"),
    ]);
    expect(version).toMatchObject({ code: 0, output: `${VERSION}\n` });
    expect(wrong).toMatchObject({
      code: 1,
      output: expect.stringMatching(/--controllers: "nope".*\n.*--threadiness: "0".*\n.*--help/),
    });
  });

  test("stops with the remedy if it may not create the CRDs", async () => {
    const { kubeconfig } = await cluster.identities.serviceAccount("nobody");
    expect(await runController(`--kubeconfig=${kubeconfig}`, "--create-crds")).toMatchObject({
      code: 1,
      output: expect.stringMatching(/--create-crds: .*forbidden.*apply deploy\/crds/),
    });
  });

  test("says why it is not ready, waits for its CRDs, and stops cleanly", async () => {
    const proxy = await ApiProxy.start(cluster.api);
    proxy.refuse();
    const first = await cluster.startController({ wait: false, flags: [`--kubeconfig=${proxy.kubeconfig()}`] });
    await notReady(first, /^not ready: cannot watch ippools, .*: no answer from the API server at /);
    expect(await first.get("/healthz")).toEqual({ status: 200, body: "ok\n" });
    proxy.restore();
    await notReady(first, /ippools.berth.dev.*missing: apply deploy\/crds or pass --create-crds/);

    const installer = await cluster.identities.serviceAccount("installer", "cluster-admin");
    const second = await cluster.startController({
      flags: [`--kubeconfig=${installer.kubeconfig}`, "--create-crds", "--enable-cache-dump-api"],
    });
    await cluster.apply(pool("lab"), claim("web-1", mac(1)));
    expect(await addressOf(cluster, "web-1")).toBe("10.20.0.10");
    await first.ready();
    expect((await first.get("/debug")).status).toBe(404);
    expect((await first.get("/debug/ledger")).status).toBe(404);

    await second.stop();
    expect(await first.stop()).toEqual({ code: 0, signal: null });
    expect((await cluster.get(Lease, "berth-system/berth-controller")).spec.holderIdentity).toBe("");
    await second.start().ready();
  });

  test("serves metrics, and dumps when asked to", async () => {
    const controller = cluster.daemons.at(-1);
    await eventually(async () =>
      expect(await controller.metric("berth_pool_addresses", { pool: "default/lab", state: "used" })).toBe(1),
    );
    expect(await controller.metric("berth_leader")).toBe(1);
    expect(await controller.metric("berth_pool_condition", { condition: "Ready" })).toBe(1);
    expect((await controller.get("/metrics")).body.split("\n").filter((line) => !/^(#|berth_|$)/.test(line))).toEqual(
      [],
    );
    expect(JSON.parse((await controller.get("/debug")).body)).toContain("/debug/ledger");
    expect(JSON.parse((await controller.get("/debug/ledger")).body)[0].entries["10.20.0.10"].mac).toBe(mac(1));
    expect((await controller.get("/debug/nothing")).status).toBe(404);
  });
});

describe("the CRDs", () => {
  const config = (ipv4Config) => pool("bad", ipv4Config);
  const withSpec = (object, spec) => ({ ...object, spec: { ...object.spec, ...spec } });
  const siteWorkload = (spec) => ({
    apiVersion: "berth.dev/v1alpha1",
    kind: "SiteWorkload",
    ...workload("bad", {}, spec),
  });
  const site = (spec) => ({ apiVersion: IPPool.apiVersion, kind: "Site", metadata: { name: "bad" }, spec });
  const nic = (fields) => claim("bad", { macAddress: mac(1), ...fields });
  const REFUSED = [
    ["ipv4Config.cidr", "must be an IPv4 CIDR", config({ cidr: "10.20.0.0" })],
    ["ipv4Config.cidr", "must be an IPv4 CIDR", config({ cidr: "fd00::/64" })],
    ["ipv4Config.cidr", "between /8 and /30", config({ cidr: "10.20.0.0/31" })],
    ["ipv4Config.cidr", "may only widen", pool("lab", { cidr: "10.20.0.0/25" })],
    ["ipv4Config.cidr", "may only widen", pool("lab", { cidr: "10.21.0.0/16" })],
    ["ipv4Config.serverIP", "inside cidr", config({ cidr: "172.19.0.0/16", serverIP: "172.18.100.100" })],
    ["ipv4Config.serverIP", "without leading zeros", config({ serverIP: "10.20.0.02" })],
    ["ipv4Config.serverIP", "network address", config({ serverIP: "10.20.0.0" })],
    ["ipv4Config.serverIP", "differ from router", config({ serverIP: "10.20.0.1" })],
    ["ipv4Config.router", "an IPv4 address", config({ router: "fd00::1" })],
    ["ipv4Config.router", "inside cidr", config({ router: "10.21.0.1" })],
    ["ipv4Config.router", "network address", config({ cidr: "10.20.0.9/24", router: "10.20.0.0" })],
    ["ipv4Config.pool.start", "an IPv4 address", config({ pool: { start: "x" } })],
    ["ipv4Config.pool.start", "inside cidr", config({ pool: { start: "10.21.0.1" } })],
    ["ipv4Config.pool.end", "an IPv4 address", config({ pool: { end: "10.20.0.256" } })],
    ["ipv4Config.pool.end", "inside cidr", config({ pool: { end: "10.21.0.1" } })],
    [
      "ipv4Config.pool.ranges[0].start",
      "an IPv4 address",
      config({ pool: { ranges: [{ start: "x", end: "10.20.0.9" }] } }),
    ],
    [
      "ipv4Config.pool.ranges[0].end",
      "an IPv4 address",
      config({ pool: { ranges: [{ start: "10.20.0.9", end: "20" }] } }),
    ],
    ["ipv4Config.pool.ranges", "inside cidr", config({ pool: { ranges: [{ start: "10.20.0.9", end: "10.20.1.9" }] } })],
    ["ipv4Config.pool.exclude[0]", "takes addresses", config({ pool: { exclude: ["10.20.0.5-9"] } })],
    ["ipv4Config.dns[1]", "an IPv4 address", config({ dns: ["1.1.1.1", "dns.example"] })],
    ["ipv4Config.domainName", "a DNS name", config({ domainName: "a b" })],
    ["ipv4Config.domainSearch[0]", "a DNS name", config({ domainSearch: ["a..b"] })],
    ["ipv4Config.ntp[0]", "a DNS name", config({ ntp: ["ntp://a"] })],
    ["ipv4Config.routes[0].to", "an IPv4 CIDR", config({ routes: [{ to: "10.9.0.0", via: "10.20.0.1" }] })],
    ["ipv4Config.routes[0].via", "an IPv4 address", config({ routes: [{ to: "10.9.0.0/16", via: "" }] })],
    ["ipv4Config.options[0]", "exactly one of name and code", config({ options: [{ value: 1 }] })],
    ["ipv4Config.options[0].hex", "bytes in hex", config({ options: [{ code: 43, hex: "0g" }] })],
    ["ipv4Config.reservations[0].address", "an IPv4 address", config({ reservations: [{ address: "x" }] })],
    [
      "ipv4Config.reservations[0].hostname",
      "a DNS name",
      config({ reservations: [{ address: "10.20.0.9", hostname: "$(x)" }] }),
    ],
    ["ipv4Config.reservations", "inside cidr", config({ reservations: [{ address: "10.21.0.9" }] })],
    ["ipv4Config.boot.nextServer", "an IPv4 address", config({ boot: { nextServer: "tftp.example" } })],
    ["ipv4Config.boot.nextServer", "is needed with bios", config({ boot: { bios: "pxelinux.0" } })],
    ...["bios", "uefiX64", "uefiArm64", "ipxe"].map((file) => [
      `boot.${file}`,
      "without spaces",
      withSpec(nic(), { boot: { [file]: "my file" } }),
    ]),
    ["ipv4Config.boot.httpX64", "https:// URL", config({ boot: { httpX64: "ipxe.efi" } })],
    ["ipv4Config.boot.httpArm64", "https:// URL", config({ boot: { httpArm64: "tftp://a/ipxe.efi" } })],
    [
      "ipv4Config.reservations[0].boot",
      "at most 512 characters",
      config({
        reservations: [
          { address: "10.20.0.9", boot: { bios: "a".repeat(255), uefiX64: "b".repeat(255), ipxe: "abc" } },
        ],
      }),
    ],
    ["networkName", "namespace/name or name", pool("bad", {}, { networkName: "Default/Lab" })],
    ["networkName", "immutable", pool("lab", {}, { networkName: "other" })],
    ["interface", "at most 15 characters", pool("bad", {}, { interface: "a-very-long-bridge" })],
    ["vlan", "needs interface", pool("bad", {}, { interface: undefined, vlan: 10 })],
    ["networkConfigs[0].macAddress", "six bytes", nic({ macAddress: "52:54:00:00:01" })],
    ["networkConfigs[0].macAddress", "unicast", nic({ macAddress: "01:00:5e:00:00:01" })],
    ["networkConfigs[0].macAddress", "unicast", nic({ macAddress: "00:00:00:00:00:00" })],
    ["networkConfigs[0].ipAddress", "an IPv4 address", nic({ ipAddress: "10.20.0.9/24" })],
    ["networkConfig", "is spelt networkConfigs", { ...claim("bad"), spec: { vmName: "bad", networkConfig: [{}] } }],
    ["networkName", "is required, unless dhcp is false", pool("bad", {}, { networkName: undefined })],
    ["holdFor", "must be a duration", site({ holdFor: "2 days" })],
    ["servicePool", "an IPPool's namespace/name", site({ servicePool: "lab" })],
    ["labels", "must not set berth.dev/site", site({ labels: { "berth.dev/site": "other" } })],
    ["deployment", "exactly one of deployment and statefulSet", siteWorkload({ statefulSet: {} })],
    ["service", "needs ports", siteWorkload({ service: {} })],
    ["overrides[0]", "exactly one of sites and siteSelector", siteWorkload({ overrides: [{ replicas: 2 }] })],
    ["namespace", "cannot be changed", staticPodSet("proxy", {}, { namespace: "other" })],
    ["ipv4Config.start", "belongs inside pool", config({ start: "10.20.0.5" })],
    ["ipv4Config.end", "belongs inside pool", config({ end: "10.20.0.5" })],
    ["ipv4Config.exclude", "belongs inside pool", config({ exclude: ["10.20.0.5"] })],
    ["networkConfigs[0].interfaceName", "takes letters", nic({ interfaceName: "a/b" })],
    ["hostname", "a DNS name", withSpec(nic(), { hostname: "a b" })],
  ];
  const refusals = [];
  beforeAll(() => cluster.apply(staticPodSet("proxy", {})));

  test.for(REFUSED)("refuse spec.%s with one message: %s", async ([field, cause, object]) => {
    const message = await cluster.apply(object).then(
      () => "accepted",
      (error) => error.message,
    );
    refusals.push(message);
    // Several messages would come in brackets.
    expect(message).toContain(`is invalid: spec.${field}: `);
    expect(message).toContain(cause);
  });

  test("have no rule that the table leaves out, and no field without a description", () => {
    for (const crd of crds()) if (!isBootstrapCrd(crd)) expectCovered(crd, refusals);
  });

  test("take a pool and a claim at their limits", async () => {
    const addresses = (from) => Array.from({ length: 4096 }, (_, i) => `100.100.${from + (i >> 7)}.${100 + (i & 127)}`);
    const big = pool("big", {
      cidr: "100.100.0.0/16",
      pool: { exclude: addresses(100).map((address) => `${address}-${address}`) },
      reservations: addresses(200).map((address, i) => ({
        address,
        macAddress: mac(i),
        hostname: `host-${i}.rack.example.com`,
        boot: { ipxe: `http://boot.example.com/${i}.ipxe` },
      })),
    });
    const wide = claim("wide", ...Array.from({ length: 64 }, (_, i) => mac(i)));
    for (const [{ plural }, body] of [
      [IPPool, big],
      [Claim, wide],
    ]) {
      const path = `/apis/berth.dev/v1alpha1/namespaces/default/${plural}`;
      expect((await cluster.client.request("POST", path, { body, query: { dryRun: "All" } })).spec).toEqual(body.spec);
    }
  });

  test("read well in kubectl", async () => {
    const table = await kubectl("get berth");
    expect(table).toMatch(
      /NETWORK +CIDR +USED +AVAILABLE +READY +SERVED +CONFLICT +AGE\n\S+lab +default\/lab +10.20.0.0\/24 +1 +190 +True +False +False/,
    );
    expect(table).toMatch(/VM +ADDRESS +ALLOCATED +REASON +AGE\n\S+web-1 +web-1 +10.20.0.10 +True +Allocated/);
    expect(await kubectl("explain bpool.spec.ipv4Config")).toMatch(/cidr\t<string> -required-\n +The subnet/);
  });

  test("refuse a field that is indented wrongly", async () => {
    const misindented = config({ pool: null, start: "10.20.0.5" });
    // Helm and most GitOps tools validate no more than this, and the pool would be the whole CIDR.
    expect(await kubectl("apply --validate=false -f -", stringify(misindented))).toContain("start belongs inside pool");
  });
});
