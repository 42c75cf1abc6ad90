import { symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { beforeEach, expect, test } from "vitest";
import { parse } from "yaml";
import { VirtualMachineNetworkConfig as Claim, IPBlock, IPPool, NodeState } from "#api/kinds";
import { BLOCKS_ANNOTATION } from "#api/names";
import { findCondition } from "#kube/conditions";
import { VirtualMachine, VirtualMachineInstance } from "#kubevirt/kinds";
import { vm } from "#kubevirt/machine.fixture";
import { eventually } from "#sandbox/eventually";
import { berthFor, said } from "../../harness/cli.js";
import { useCluster } from "../../harness/cluster.js";
import { finish } from "../../harness/kubectl.js";
import { addressOf, claim, mac, pool } from "../../harness/objects.js";
import { program } from "../../harness/programs.js";
import { upstreamCrd } from "../../harness/upstream.js";

const [cluster, bundle] = await Promise.all([useCluster(), program("berth")]);
beforeEach(() => cluster.reset());

const ESC = "\u001b";
const berth = await berthFor(cluster.api);
const data = async (args) => JSON.parse((await berth(`${args} -o json`)).output);
const until = (key, type, reason) =>
  eventually(async () => expect(findCondition(await cluster.get(IPPool, key), type)?.reason).toBe(reason));
const listed = (key, text) =>
  eventually(async () =>
    expect((await cluster.get(IPPool, key)).metadata.annotations[BLOCKS_ANNOTATION]).toContain(text),
  );

test("shows a served pool, and explains each kind of address", async () => {
  const node = await cluster.addNode("node-a");
  const [controller, agent] = await Promise.all([cluster.startController(), cluster.startAgent(node)]);
  const reservations = [{ address: "10.20.0.5", macAddress: mac(5), hostname: "nas" }, { address: "10.20.0.6" }];
  await cluster.apply(
    pool("lab", { pool: { start: "10.20.0.10", end: "10.20.0.200", exclude: ["10.20.0.50"] }, reservations }),
  );
  await cluster.apply(claim("web", mac(0xab)));
  await addressOf(cluster, "web");
  await cluster.apply(claim("old", mac(2)), claim("greedy", { macAddress: mac(3), ipAddress: "10.20.0.10" }));
  await addressOf(cluster, "old");
  await cluster.delete(Claim, "old");
  await until("lab", "Served", "Served");
  await eventually(async () => expect((await cluster.get(IPPool, "lab")).status.ipv4.released).toBe(1));

  const cases = [
    ["-n default pools", 0, /lab +10\.20\.0\.0\/24 +█░{9} +2% +3 +188 +node-a +OK/],
    ["leases", 0, /nas +10\.20\.0\.5 .*Reserved[^]*web +10\.20\.0\.10 .*Held[^]*old .*Released\(23h\)/],
    ["map lab", 0, /^10\.20\.0\.0 +\* +\* +\* +- +- +R +R +- +- +- +# +~ +\. /m],
    ["why 52-54-00-00-00-AB", 0, /ok +claim[^]*ok +pool[^]*ok +ledger[^]*ok +speakers[^]*ok +node +node-a/],
    ["why nas", 0, /reservation[^]*10\.20\.0\.5 goes to/],
    ["why greedy", 1, /link is claim: .*AddressTaken.*\n.*held by .*default\/web/],
    [`why ${mac(2)}`, 1, /released by .*default\/old.*kept back/],
    ["why 10.20.0.50", 1, /is excluded/],
    ["why 10.20.0.6", 1, /set aside/],
    ["why 10.9.9.9", 1, /no pool contains/],
    ["why web -n kube-system", 1, /Did you mean default\/web\?/],
  ];
  expect(await Promise.all(cases.map(([args]) => berth(args)))).toMatchObject(
    cases.map(([, ...want]) => said(...want)),
  );
  const { items } = parse((await berth("leases -A -o yaml")).output, { version: "1.1" });
  expect(items[0]).toMatchObject({ address: "10.20.0.5", mac: mac(5) });

  // With no controller, the status still names a speaker that has gone.
  await controller.stop();
  await agent.stop();
  const segments = [{ interface: "br0", ready: true }];
  const findings = [{ interface: "br0", machines: [{ address: "10.20.0.10", mac: `${ESC}[2J\u009b` }] }];
  await cluster.client.patch(
    NodeState,
    { name: "node-a" },
    { status: { segments, findings } },
    { subresource: "status" },
  );
  await cluster.apply(claim("late", mac(9)));
  const [web, late] = await Promise.all([berth("why web"), berth("why late")]);
  expect(web).toMatchObject(said(1, /Lease is not held[^]*hears \\u001b\[2J\\u009b using[^]*link is speakers/));
  expect(web.output).not.toContain(ESC);
  expect(late).toMatchObject(said(1, /No controller holds[^]*link is claim: .*has not answered/));
});

test("walks a VM, and shows a tenant what it may read", async () => {
  const rbac = { apiVersion: "rbac.authorization.k8s.io/v1", metadata: { name: "tenant", namespace: "default" } };
  await cluster.apply(upstreamCrd(VirtualMachine), upstreamCrd(VirtualMachineInstance));
  await cluster.apply(
    { ...rbac, kind: "Role", rules: [{ apiGroups: ["berth.dev"], resources: [Claim.plural], verbs: ["get", "list"] }] },
    {
      ...rbac,
      kind: "RoleBinding",
      roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "Role", name: "tenant" },
      subjects: [{ kind: "ServiceAccount", name: "tenant", namespace: "berth-system" }],
    },
  );
  const { token } = await cluster.identities.serviceAccount("tenant");
  const tenant = cluster.api.writeKubeconfig({ token, namespace: "default" });
  await cluster.apply(
    pool(),
    vm("shop", [{ network: "lab", mac: mac(1) }]),
    vm("stray", [{ network: "x", mac: mac(2) }]),
  );
  await cluster.startController();
  await addressOf(cluster, "shop");
  await until("lab", "Served", "NoNodes");

  const asTenant = ["why 10.20.0.10", "leases", "map lab"].map(await berthFor({ kubeconfig: tenant }));
  expect(await Promise.all([berth("why shop"), berth("why stray"), ...asTenant])).toMatchObject([
    said(1, /vm +default\/shop, NIC nic-1[^]*link is speakers: .*NoNodes/),
    said(1, /link is pool: default\/x has no pool/),
    said(0, /ok +claim[^]*\? +pool +you may not read/),
    said(0, /shop +10\.20\.0\.10/),
    said(1, /error: .*forbidden.*\nAsk an administrator/),
  ]);
  for (const name of ["shop", "stray"]) await cluster.delete(VirtualMachine, name);
});

test("rebuilds a lost block, and accepts a loss only when told to", async () => {
  await cluster.startController();
  await cluster.apply(pool("lab", { cidr: "10.0.0.0/8" }), claim("a", mac(1)));
  await cluster.apply(claim("far", { macAddress: mac(2), ipAddress: "10.7.0.9" }));
  await Promise.all([
    addressOf(cluster, "a"),
    addressOf(cluster, "far"),
    listed("lab", "10.7.0.0"),
    listed("lab", "10.0.0.0"),
  ]);
  // It never had an address, so it is no loss.
  await cluster.apply(claim("twin", mac(1)));
  await expect.poll(async () => (await cluster.get(Claim, "twin")).status?.networkConfigs[0].reason).toBe("MacInUse");
  const entries = async () =>
    Object.entries((await cluster.get(IPBlock, "lab-10-0-0-0")).spec.entries).map(([at, entry]) => [
      at,
      { ...entry, since: "" },
    ]);
  const before = await entries();
  await eventually(async () => expect((await cluster.get(IPPool, "lab")).status.serverIP).toBeDefined());
  await cluster.delete(IPBlock, "lab-10-0-0-0");
  await until("lab", "Ready", "BlockMissing");

  const [dry, why, map] = await Promise.all(["repair --dry-run", "why a", "map lab"].map((args) => berth(args)));
  expect(dry).toMatchObject(said(0, /10\.0\.0\.0\/24: 2 addresses known; would be rebuilt/));
  expect(why).toMatchObject(said(1, /link is ledger.*\n.*berth repair default\/lab/));
  expect(map.output).toMatch(/^10\.0\.0\.0 +\?\.+\+\./m);
  expect(map.output.trimEnd().split("\n").length).toBeLessThanOrEqual(24);
  expect(await berth("repair default/lab")).toMatchObject(said(0, /known; rebuilt/));
  expect(await entries()).toEqual(before);
  await until("lab", "Ready", "Ready");
  expect(await berth("repair")).toMatchObject(said(0, /No block is missing/));

  await cluster.delete(IPBlock, "lab-10-0-0-0");
  await until("lab", "Ready", "BlockMissing");
  await cluster.apply(claim("statusless", mac(3)));
  expect(await berth("repair")).toMatchObject(said(1, /default\/statusless[^]*not rebuilt[^]*--accept-loss/));
  expect((await data("repair --accept-loss")).networks[0].blocks).toMatchObject([{ result: "Rebuilt", entries: 2 }]);
  expect(await addressOf(cluster, "statusless")).toBe("10.0.0.3");
});

test("moves the claims of a deleted pool to another", async () => {
  await cluster.startController();
  await cluster.apply(pool(), claim("a", mac(1)));
  await addressOf(cluster, "a");
  expect(await berth("repair lab --release")).toMatchObject(said(1, /still exists/));
  await cluster.delete(IPPool, "lab");
  expect(await berth("repair lab --release")).toMatchObject(said(1, /no other pool/));
  await cluster.apply(pool("new", { cidr: "10.30.0.0/24", serverIP: "10.30.0.254" }, { networkName: "default/lab" }));
  await until("new", "Ready", "Ready");
  expect(await berth("repair lab --release --dry-run")).toMatchObject(said(0, /Would release 1 address/));
  expect(await berth("why a")).toMatchObject(said(1, /berth repair default\/lab --release/));
  expect(await berth("repair lab --release")).toMatchObject(said(0, /Released 1 address/));
  await eventually(async () => expect(await addressOf(cluster, "a")).toBe("10.30.0.1"));
  expect(await berth("repair lab --release")).toMatchObject(said(0, /Nothing holds/));
});

test("has kubectl's habits", async () => {
  const plugin = join(dirname(bundle), "kubectl-berth");
  symlinkSync(bundle, plugin);
  await cluster.apply(pool("lab", { cidr: "10.0.0.0/8" }));
  const piped = `{ "$@"; echo "exit $?" >&2; } | head -c 1 >/dev/null`;
  const big = berth.command("map lab -ojson");
  expect(
    await Promise.all([
      finish([process.execPath, plugin, "why", "--help"]),
      finish(["sh", "-c", piped, "sh", ...big]),
      berth("pools -o wide"),
      berth("pools --context nowhere"),
      berth("why 10.20.0.300"),
      berth("pools"),
    ]),
  ).toMatchObject([
    said(0, /^Usage: kubectl berth why/),
    said(0, /^exit 0\n$/),
    said(2, /json, yaml/),
    said(1, /no usable context "nowhere".*--context/),
    said(1, /is not a name, a MAC or an IPv4 address/),
    said(0, /NoStatus/),
  ]);
});
