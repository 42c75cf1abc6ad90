import { beforeEach, expect, onTestFinished, test } from "vitest";
import { VirtualMachineNetworkConfig as Claim, IPBlock, IPPool } from "#api/kinds";
import { BLOCKS_ANNOTATION } from "#api/names";
import { findCondition } from "#kube/conditions";
import { Lease } from "#kube/kinds";
import { eventually } from "#sandbox/eventually";
import { checkLedger, churn, crashSome, seeded, watchAddresses } from "../../harness/churn.js";
import { useCluster, writesBy } from "../../harness/cluster.js";
import { mac } from "../../harness/objects.js";
import { ip, newNetwork, range, reportNode } from "./network.fixture.js";

const cluster = await useCluster({ audit: true });
const { client } = cluster;
beforeEach(() => cluster.reset());

const startUnelected = (...flags) => cluster.startController({ flags: ["--no-leader-election", ...flags] });
const times = (length, make) => Promise.all(Array.from({ length }, (_, i) => make(i + 1)));
const writesSince = (count, who) =>
  writesBy(cluster.api, who)
    .slice(count)
    .filter(({ objectRef }) => objectRef.resource !== "leases");
const leads = (controller) => eventually(async () => (await controller.metric("berth_leader")) === 1);

function watchUntilTestEnds() {
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  return watchAddresses(client, stop.signal);
}

test("two controllers, with late events and then killed at random under churn, never duplicate, move or leak an address", async () => {
  const [burst, net, seen, ...controllers] = await Promise.all([
    newNetwork(cluster),
    newNetwork(cluster),
    watchUntilTestEnds(),
    startUnelected(),
    startUnelected(),
  ]);
  await burst.pool({ pool: range(10, 59) });
  controllers[0].process.signal("SIGSTOP");
  await times(25, (n) => burst.claim(`vm-${n}`, n));
  controllers[0].process.signal("SIGCONT");
  await times(25, (n) => burst.claim(`vm-${25 + n}`, 25 + n));
  await burst.status({ ipv4: { used: 50, available: 0 } });
  expect(new Set((await times(50, (n) => burst.addresses(`vm-${n}`))).flat()).size).toBe(50);

  await net.pool({ cidr: "10.20.0.0/23", serverIP: ip(2), leaseTime: 1, pool: { start: ip(240), end: "10.20.1.15" } });
  const stop = new AbortController();
  const churning = churn(client, { network: net.key("lab"), machines: 48, random: seeded(1), signal: stop.signal });
  const random = seeded(2);
  try {
    for (let crashes = 0; crashes < 4 || (seen.allocations < 120 && crashes < 20); crashes++)
      await crashSome(controllers, random);
  } finally {
    stop.abort();
    await churning;
  }
  await eventually(() => checkLedger(client));
  expect(seen.faults).toEqual([]);
  expect(seen.allocations).toBeGreaterThan(80);
});

test("a controller killed between the ledger and the status leaves the last address to its owner", async () => {
  const rules = [
    { apiGroups: ["*"], resources: ["*"], verbs: ["get", "list", "watch"] },
    { apiGroups: ["berth.dev"], resources: ["ipblocks"], verbs: ["create", "update"] },
  ];
  await cluster.apply({
    apiVersion: "rbac.authorization.k8s.io/v1",
    kind: "ClusterRole",
    metadata: { name: "ledger-only" },
    rules,
  });
  const { kubeconfig } = await cluster.identities.serviceAccount("ledger-only", "ledger-only");
  const [net, first] = await Promise.all([newNetwork(cluster), startUnelected(`--kubeconfig=${kubeconfig}`)]);
  await net.pool({ pool: range(10) });
  await net.claim("owner", 1);
  await net.entry(ip(10), { mac: mac(1) });
  await first.kill();
  expect((await cluster.get(Claim, net.key("owner"))).status).toBeUndefined();

  await net.claim("eager", 2);
  await startUnelected("--no-dhcp");
  expect(await net.addresses("owner")).toEqual([ip(10)]);
  await net.addresses("eager", "PoolExhausted");
  await checkLedger(client);

  await reportNode(cluster, "node-a");
  await net.served("DHCPDisabled", /--no-dhcp/);
  await net.told("node-a", undefined);
});

test("a frozen leader writes nothing once deposed, and need not wait out the Lease after a clean stop", async () => {
  const identity = await cluster.identities.serviceAccount("deposed", "cluster-admin");
  const [net, old] = await Promise.all([
    newNetwork(cluster),
    cluster.startController({ flags: [`--kubeconfig=${identity.kubeconfig}`, "--leader-lease-seconds=4"] }),
  ]);
  await old.process.printed("controller started");
  old.process.signal("SIGSTOP");
  await net.pool();
  await times(5, (n) => net.claim(`vm-${n}`, n));
  const next = await cluster.startController();
  await times(5, (n) => net.addresses(`vm-${n}`));

  old.process.signal("SIGCONT");
  await old.process.printed("lost the leader Lease");
  await net.gets("later", 6);
  expect(writesSince(0, identity)).toEqual([]);

  // By the server's clock, from the old leader's last write to the new one's. The Lease lasts 15 s.
  const written = writesBy(cluster.api, identity).length;
  expect((await next.stop()).code).toBe(0);
  await leads(old);
  expect((await cluster.get(Lease, "berth-system/berth-controller")).spec.leaseTransitions).toBe(2);
  const at = ({ requestReceivedTimestamp }) => Date.parse(requestReceivedTimestamp);
  await eventually(() =>
    expect(at(writesBy(cluster.api, identity)[written]) - at(writesBy(cluster.api, next).at(-1))).toBeLessThan(10_000),
  );
  expect(await net.gets("last", 7)).toBe(ip(16));
});

/** Two pools on one network, with every way of holding an address, and a gap that a fresh start would fill. */
async function populate(net) {
  const reservations = [
    { address: ip(30) },
    { address: ip(31), macAddress: mac(31) },
    { address: ip(32), macAddress: mac(32) },
  ];
  await net.pool({ cidr: "10.20.0.0/24", pool: range(10, 13), reservations });
  await net.status({ serverIP: ip(10) });
  await net.claim("a", 1, 2);
  await net.gets("b", { n: 3, interfaceName: "eth0" });
  await net.addresses("a");
  await net.pool({ cidr: "10.21.0.0/24" }, {}, "more");
  await net.status({ serverIP: "10.21.0.1" }, "more");
  await net.gets("c", 4);
  await net.gets("d-static", { n: 5, ipAddress: "10.21.0.3" });
  await net.gets("e-reserved", 31);
  await net.gets("f-twin", 1, "MacInUse");
  await net.status({ ipv4: { used: 6 } });
  await net.status({ ipv4: { used: 2 } }, "more");
  await eventually(async () =>
    (await net.list(IPPool)).every(({ metadata }) => metadata.annotations?.[BLOCKS_ANNOTATION]),
  );
}

/** Leaves out the claims that had no address before the backup. */
async function holdings(net) {
  const counts = (name) => !/newcomer|twin/.test(name);
  const entries = Object.entries(await net.entries()).filter(
    ([, { releasedAt, owner }]) => !releasedAt && counts(owner),
  );
  const claims = (await net.list(Claim)).filter(({ metadata }) => counts(metadata.name));
  return {
    ledger: Object.fromEntries(entries.map(([address, { owner, mac }]) => [address, `${owner} ${mac}`])),
    claims: claims.map(({ status }) => status?.networkConfigs),
    servers: (await net.list(IPPool)).map(({ status }) => status?.serverIP),
  };
}

/** Waits until the controller has acted on all that is restored so far, which is when it could do harm. */
const digested = (net) =>
  eventually(async () => {
    const [pools, claims, entries] = await Promise.all([net.list(IPPool), net.list(Claim), net.entries()]);
    const present = (owner) =>
      [...pools, ...claims].some(({ kind, metadata }) => owner.startsWith(`${kind}/${net.key(metadata.name)}/`));
    expect(pools.filter((pool) => !findCondition(pool, "Ready"))).toEqual([]);
    expect(claims.filter(({ status }) => !status)).toEqual([]);
    expect(Object.values(entries).filter(({ owner, releasedAt }) => !releasedAt && !present(owner))).toEqual([]);
  });

test("a backup without status or UIDs, restored in every order under a running controller, changes no address", async () => {
  const kinds = [IPBlock, IPPool, Claim];
  const orders = kinds.flatMap((a) =>
    kinds.filter((b) => b !== a).map((b) => [a, b, kinds.find((c) => c !== a && c !== b)]),
  );
  await startUnelected();
  const backups = await Promise.all(
    orders.map(async (order) => {
      const net = await newNetwork(cluster);
      await populate(net);
      return { net, order, before: await holdings(net), objects: await Promise.all(order.map(net.list)) };
    }),
  );
  await cluster.reset();

  const [seen] = await Promise.all([watchUntilTestEnds(), startUnelected()]);
  await Promise.all(
    backups.map(async ({ net, order, before, objects }) => {
      await net.claim("newcomer", 99);
      for (const [i, kind] of order.entries()) {
        for (const { metadata, spec } of objects[i].toReversed()) {
          const { name, namespace, labels, annotations } = metadata;
          await client.create(kind, { metadata: { name, namespace, labels, annotations }, spec });
          await digested(net);
        }
      }
      await eventually(async () => expect(await holdings(net), order.map(({ kind }) => kind).join()).toEqual(before));
      expect(Object.keys(before.ledger)).not.toContain((await net.addresses("newcomer"))[0]);
      expect(await net.addresses("f-twin", "MacInUse")).toEqual([undefined]);
      await eventually(async () =>
        expect(Object.values(await net.entries()).filter((entry) => entry.mac === mac(1))).toHaveLength(1),
      );
    }),
  );
  expect(seen.faults).toEqual([]);
});

test("a restart writes nothing, and a /8 costs what a /24 does", async () => {
  const [net, controller] = await Promise.all([newNetwork(cluster), cluster.startController()]);
  await Promise.all(["one", "two", "three"].map((node) => reportNode(cluster, node)));
  await populate(net);
  for (const name of ["lab", "more"]) await net.status({ speakers: [expect.any(String), expect.any(String)] }, name);
  await eventually(async () => (await controller.metric("berth_queue_depth")) === 0);
  await controller.stop();

  const written = writesBy(cluster.api, controller).length;
  await controller.start().ready();
  // Each pool is planned at the start, and once more after the ledger's review: the last work of a start.
  const done = (queue) => controller.metric("berth_reconciles_total", { queue });
  await eventually(
    async () =>
      (await done("ippool")) >= 2 &&
      (await done("speakers")) >= 4 &&
      (await controller.metric("berth_queue_depth")) === 0,
  );
  expect(writesSince(written, controller)).toEqual([]);

  const cost = async (cidr) => {
    const resident = await controller.metric("berth_process_resident_memory_bytes");
    const objects = await times(8, async () => {
      const sized = await newNetwork(cluster);
      await sized.pool({ cidr });
      await sized.claim("vm", 1, 2, 3, 4, 5, 6, 7, 8, 9, 10);
      await sized.addresses("vm");
      await sized.status({ ipv4: { used: 10 } });
      return [...(await sized.list(IPBlock)), ...(await sized.list(IPPool))].map(({ spec, status }) => ({
        spec,
        ipv4: status?.ipv4,
      }));
    });
    const growth = (await controller.metric("berth_process_resident_memory_bytes")) - resident;
    return { objects: objects.flat().length, bytes: JSON.stringify(objects).length, growth };
  };
  const [small, large] = [await cost("10.0.0.0/24"), await cost("10.0.0.0/8")];
  expect(large.objects).toBe(small.objects);
  expect(large.bytes).toBeLessThan(small.bytes * 1.05);
  // One byte for each address would be 128 MiB.
  expect(large.growth).toBeLessThan(48 << 20);
});
