import { describe, expect, test } from "vitest";
import { VirtualMachineNetworkConfig as Claim, IPBlock, IPPool, NodeState } from "#api/kinds";
import { BLOCKS_ANNOTATION } from "#api/names";
import { Event, Node } from "#kube/kinds";
import { eventually } from "#sandbox/eventually";
import { useCluster } from "../../harness/cluster.js";
import { mac } from "../../harness/objects.js";
import { ip, newNetwork, RELEASED, range, reportNode } from "./network.fixture.js";

const cluster = await useCluster();
await cluster.startController();
await reportNode(cluster, "node-a");

/** A test with a network of its own. */
const scenario = (name, run) => test.concurrent(name, async () => run(await newNetwork(cluster)));
const setPaused = (kind, key, paused) => cluster.patch(kind, key, { spec: { paused } });

describe("a pool", () => {
  scenario("written for Harvester allocates, whatever its name", async (net) => {
    await cluster.apply(`
      apiVersion: berth.dev/v1alpha1
      kind: IPPool
      metadata: {name: net-48, namespace: ${net.namespace}}
      spec:
        networkName: ${net.key("lab")}
        ipv4Config:
          serverIP: 192.168.48.77
          cidr: 192.168.48.0/24
          pool: {start: 192.168.48.81, end: 192.168.48.90, exclude: [192.168.48.81, 192.168.48.90]}
          router: 192.168.48.1
          dns: [1.1.1.1]
          domainName: example.com
          domainSearch: [example.com]
          ntp: [time.invalid]
          leaseTime: 300`);
    expect(await net.gets("vm", { macAddress: "FA:CF:8E:50:82:FC" })).toBe("192.168.48.82");
    await net.entry("192.168.48.82", { mac: "fa:cf:8e:50:82:fc", hostname: "vm" });
    await net.status({ ipv4: { used: 1, available: 7 } }, "net-48");
    await net.served("AttachmentMissing", /spec.interface/, "net-48");
  });

  scenario("hands out its ranges less its exclusions, and then says that it is full", async (net) => {
    await net.pool({
      pool: { ranges: [range(1, 6), range(16, 21)], exclude: [ip(3), `${ip(5)} - ${ip(6)}`, `${ip(17)}/30`] },
    });
    await net.claim("a", 1, 2, 3);
    expect(await net.addresses("a")).toEqual([ip(4), ip(20), ip(21)]);
    expect(await net.gets("b", 4, "PoolExhausted", /Widen/)).toBeUndefined();
    await net.ready("Full");
    await eventually(async () =>
      expect((await net.list(Event)).map(({ involvedObject, reason }) => `${involvedObject.name} ${reason}`)).toContain(
        "b PoolExhausted",
      ),
    );
    await net.pool({ pool: range(4, 30) });
    expect(await net.addresses("b")).toEqual([ip(5)]);
  });

  scenario("ignores host bits, and takes a serverIP if it names none", async (net) => {
    await net.pool({ cidr: "10.20.0.1/24", router: ip(1) });
    await net.told("node-a", { cidr: "10.20.0.0/24", serverIP: ip(2), leaseTime: 86_400, role: "Primary" });
    expect(await net.gets("a", { n: 1, ipAddress: ip(2) }, "AddressTaken")).toBeUndefined();
    expect(await net.gets("a", 1)).toBe(ip(3));
    await net.status({ serverIP: ip(2), ipv4: { used: 1, available: 251 } });
  });

  scenario("whose router is the broadcast address is never ready", async (net) => {
    await net.pool({ router: ip(255) });
    await net.ready("InvalidSpec", /spec.ipv4Config.router: .* broadcast/);
    await net.served("PoolNotReady");
    expect(await net.gets("a", 1, "PoolNotReady")).toBeUndefined();
  });

  scenario("keeps reserved addresses for their machines", async (net) => {
    await net.pool({
      reservations: [{ address: ip(10) }, { address: ip(11), macAddress: mac(1), hostname: "nas" }, { address: ip(1) }],
    });
    await net.ready("ReservationUnmet", /reservations\[2\] is ignored: .* router/);
    await net.entry(ip(11), { mac: mac(1), hostname: "nas" });
    expect(await net.gets("other", 2)).toBe(ip(12));
    expect(await net.gets("greedy", { n: 3, ipAddress: ip(10) }, "AddressReserved")).toBeUndefined();
    expect(await net.gets("nas", 1)).toBe(ip(11));
    await cluster.delete(Claim, net.key("nas"));
    const entry = await net.entry(ip(11), { owner: expect.stringMatching(/^IPPool/), mac: mac(1) });
    expect(entry.releasedAt).toBeUndefined();
    expect(await net.gets("nas", 1)).toBe(ip(11));
  });

  scenario("that is paused keeps its holders, and serves nobody", async (net) => {
    await net.pool();
    await net.gets("a", 1);
    await net.told("node-a", {});
    await setPaused(IPPool, net.key("lab"), true);
    await net.ready("Paused");
    await net.told("node-a", undefined);
    expect(await net.gets("b", 2, "PoolPaused")).toBeUndefined();
    expect(await net.addresses("a")).toEqual([ip(10)]);
    await setPaused(IPPool, net.key("lab"), null);
    expect(await net.addresses("b")).toEqual([ip(11)]);
    await net.told("node-a", {});
  });

  scenario("admits only the namespaces that it allows", async (net) => {
    await net.pool({}, { allowedNamespaces: { matchLabels: { tenant: "yes" } } });
    expect(await net.gets("a", 1, "NamespaceNotAllowed")).toBeUndefined();
    await cluster.addNamespace(net.namespace, { tenant: "yes" });
    expect(await net.addresses("a")).toEqual([ip(10)]);
  });

  scenario("that overlaps another waits until that one is gone", async (net) => {
    await net.pool();
    await net.ready("Ready");
    await net.pool({ cidr: "10.20.0.0/16", serverIP: "10.20.9.9" }, {}, "early");
    await net.ready("Overlap", /overlaps 10.20.0.0\/24 of pool .*\/lab/, "early");
    expect(await net.gets("a", 1)).toBe(ip(10));
    await net.told("node-a", undefined, "early");
    await cluster.delete(IPPool, net.key("lab"));
    await net.ready("Ready", "", "early");
    expect(await net.addresses("a")).toEqual([ip(10)]);
  });

  scenario("says so while its network's namespace does not exist", async (net) => {
    const networkName = `${net.namespace}-later/lab`;
    await net.pool({}, { networkName });
    expect(
      await net.gets("a", { n: 1, networkName }, "LedgerUnwritable", /namespaces ".*-later" not found/),
    ).toBeUndefined();
    await net.ready("NamespaceMissing", /-later.*Create it/);
    await cluster.addNamespace(`${net.namespace}-later`);
    expect(await net.addresses("a")).toEqual([ip(10)]);
    await net.ready("Ready");
  });

  scenario("that is deleted and made again gives every address back", async (net) => {
    const config = { cidr: "10.20.0.0/24", reservations: [{ address: ip(9), macAddress: mac(9) }] };
    await net.pool(config);
    await net.status({ serverIP: ip(1) });
    const before = [await net.gets("b", 2), await net.gets("a", 1)];
    await cluster.delete(IPPool, net.key("lab"));
    expect(await net.addresses("b", "NoPool", /is kept/)).toEqual([before[0]]);
    await net.told("node-a", undefined);
    await net.gets("new", 3, "NoPool");
    await net.pool(config);
    expect([...(await net.addresses("b")), ...(await net.addresses("a"))]).toEqual(before);
    expect(await net.addresses("new")).toEqual([ip(4)]);
    await net.status({ serverIP: ip(1), ipv4: { used: 4 } });
  });

  scenario("whose block is deleted halts, until its list of blocks is cleared", async (net) => {
    await net.pool();
    await net.gets("a", { n: 1, ipAddress: ip(11) });
    await net.gets("b", 2);
    await eventually(async () =>
      expect((await cluster.get(IPPool, net.key("lab"))).metadata.annotations).toHaveProperty([BLOCKS_ANNOTATION]),
    );
    await cluster.delete(IPBlock, net.key("lab-10-20-0-0"));
    await net.ready("BlockMissing", /10.20.0.0\/24.*berth repair/);
    expect(await net.gets("c", 3, "PoolNotReady")).toBeUndefined();
    expect(await net.addresses("b")).toEqual([ip(10)]);
    await cluster.patch(IPPool, net.key("lab"), { metadata: { annotations: null } });
    expect(await net.addresses("c")).toEqual([ip(12)]);
    expect(await net.entries()).toMatchObject({ [ip(10)]: { mac: mac(2) }, [ip(11)]: { mac: mac(1) } });
  });
});

describe("an edit of a pool", () => {
  scenario("reaches the nodes, with the faults that stop nothing named", async (net) => {
    await net.pool({ dns: ["1.1.1.1"], ntp: ["localhost", "time.invalid"] });
    await net.told("node-a", { dns: ["1.1.1.1"], ntp: ["127.0.0.1"] });
    await net.served("NTPUnresolved", /time.invalid/);
    await net.pool({
      dns: ["8.8.8.8"],
      options: [
        { code: 224, hex: "01:02" },
        { name: "nonsense", value: 1 },
      ],
    });
    await net.told("node-a", { dns: ["8.8.8.8"], options: [{ code: 224, hex: "0102" }] });
    await net.served("InvalidOption", /options\[1\] is not sent/);
  });

  scenario("that strands an address leaves it with its holder", async (net) => {
    await net.pool();
    await net.gets("a", 1);
    await net.pool({ pool: range(100, 110) });
    await net.ready("AddressesStranded", /10.20.0.10 \(.*\/a\)/);
    expect(await net.gets("b", 2)).toBe(ip(100));
    expect(await net.addresses("a")).toEqual([ip(10)]);
    expect((await net.entries())[ip(10)].releasedAt).toBeUndefined();
  });

  scenario("that is invalid leaves the old settings in force", async (net) => {
    await net.pool({ dns: ["1.1.1.1"] });
    await net.gets("a", 1);
    await net.told("node-a", {});
    await net.pool({ dns: ["8.8.8.8"], pool: range(200, 10) });
    await net.ready("InvalidSpec", /pool.start/);
    await net.served("OldSettings");
    await net.told("node-a", { dns: ["1.1.1.1"] });
    expect(await net.addresses("a")).toEqual([ip(10)]);
  });

  scenario("may widen the CIDR", async (net) => {
    await net.pool({ cidr: "10.20.0.0/30", serverIP: ip(1) });
    expect(await net.gets("a", 1)).toBe(ip(2));
    await net.gets("b", 2, "PoolExhausted");
    await net.pool({ cidr: "10.20.0.0/23", serverIP: ip(1) });
    expect([...(await net.addresses("a")), ...(await net.addresses("b"))]).toEqual([ip(2), ip(3)]);
    await net.told("node-a", { cidr: "10.20.0.0/23" });
  });
});

describe("a claim", () => {
  scenario("gets a static address, changes it, and keeps it if the next is refused", async (net) => {
    await net.pool({ pool: { ...range(10, 20), exclude: [ip(15)] } });
    await net.gets("other", 2);
    expect(await net.gets("a", { n: 1, ipAddress: ip(85) })).toBe(ip(85));
    expect(await net.gets("a", { n: 1, ipAddress: ip(86) })).toBe(ip(86));
    await net.entry(ip(85), RELEASED);
    const refused = {
      [ip(10)]: "AddressTaken",
      [ip(15)]: "AddressExcluded",
      [ip(1)]: "AddressExcluded",
      "10.21.0.9": "AddressOffSubnet",
    };
    for (const [ipAddress, reason] of Object.entries(refused))
      expect(await net.gets("a", { n: 1, ipAddress }, reason, ipAddress)).toBe(ip(86));
  });

  scenario("reads a bare network name in its own namespace, and keeps its metadata", async (net) => {
    const other = await newNetwork(cluster);
    await Promise.all([net.pool(), other.pool({ cidr: "10.30.0.0/24", serverIP: "10.30.0.1" })]);
    const metadata = { namespace: other.namespace, name: "a", annotations: { note: "kept" } };
    await cluster.client.create(Claim, {
      metadata,
      spec: { vmName: "a", networkConfigs: [{ networkName: "lab", macAddress: mac(1) }] },
    });
    expect(await other.addresses("a")).toEqual(["10.30.0.2"]);
    expect(await other.list(Claim)).toMatchObject([{ metadata }]);
  });

  scenario("has its good NIC served beside bad ones", async (net) => {
    await net.pool();
    await net.claim("a", { n: 1, networkName: "unpooled" }, 2, 2, { n: 3, ipAddress: "10.9.9.9" });
    expect(await net.addresses("a", "NoPool")).toEqual([undefined, ip(10), undefined, undefined]);
  });

  scenario("cannot take a MAC that another has, and frees nothing when it goes", async (net) => {
    const other = await newNetwork(cluster);
    await net.pool();
    await net.gets("first", 1);
    expect(
      await net.gets(other.key("second"), { macAddress: "52-54-00-00-00-01" }, "MacInUse", /\/first/),
    ).toBeUndefined();
    const before = await net.entries();
    await cluster.delete(Claim, other.key("second"));
    await net.gets("later", 2);
    expect(await net.entries()).toMatchObject(before);
    await net.status({ ipv4: { used: 2, released: 0 } });
  });

  scenario("keeps its address when a NIC gains a name, changes its MAC or is renamed", async (net) => {
    await net.pool();
    expect(await net.gets("a", 1)).toBe(ip(10));
    expect(await net.gets("a", { n: 1, interfaceName: "eth0" })).toBe(ip(10));
    expect(await net.gets("a", { n: 2, interfaceName: "eth0" })).toBe(ip(10));
    await net.entry(ip(10), { mac: mac(2) });
    expect(await net.gets("a", { n: 2, interfaceName: "lan" })).toBe(ip(10));
    expect(await net.gets("a", 3)).toBe(ip(11));
    await net.entry(ip(10), RELEASED);
  });

  scenario("that is paused keeps its address unserved, and gets no new one", async (net) => {
    await net.pool();
    await net.gets("a", 1);
    await setPaused(Claim, net.key("a"), true);
    await net.claim("a", 1, 2);
    expect(await net.addresses("a", "Paused")).toEqual([ip(10), undefined]);
    await net.entry(ip(10), { paused: true });
    await setPaused(Claim, net.key("a"), null);
    expect(await net.addresses("a")).toEqual([ip(10), ip(11)]);
    expect((await net.entries())[ip(10)].paused).toBeUndefined();
  });

  scenario("that is deleted leaves its address to others only when its lease has run out", async (net) => {
    await net.pool({ pool: range(10), leaseTime: 2 });
    await net.gets("a", 1);
    await net.gets("b", 2, "PoolExhausted");
    const deletedAt = Date.now();
    await cluster.delete(Claim, net.key("a"));
    expect(await net.addresses("b")).toEqual([ip(10)]);
    expect(Date.parse((await net.entries())[ip(10)].since)).toBeGreaterThanOrEqual(deletedAt + 2000);
  });

  scenario("that is made again gets its address back, and one deleted at once leaves no holder", async (net) => {
    await net.pool({ leaseTime: 600 });
    await net.gets("a", 1);
    await cluster.delete(Claim, net.key("a"));
    const { releasedAt, reusableAt } = await net.entry(ip(10), RELEASED);
    expect(Date.parse(reusableAt) - Date.parse(releasedAt)).toBe(600_000);
    await net.status({ ipv4: { used: 0, released: 1, available: 190 } });
    await net.claim("brief", 2);
    await cluster.delete(Claim, net.key("brief"));
    expect(await net.gets("a", 1)).toBe(ip(10));
    await net.status({ ipv4: { used: 1 } });
  });
});

test("two nodes speak for a pool, are replaced when they stop, and one without the network is named", async () => {
  const net = await newNetwork(cluster);
  const labels = { site: "edge" };
  await net.pool({}, { nodeSelector: { matchLabels: labels } });
  await net.served("NoNodes");
  await reportNode(cluster, "witness", {
    labels,
    port: { ready: false, reason: "NoInterface", message: "br0 does not exist" },
  });
  await net.served("NoPort", /witness: br0 does not exist/);
  for (const [node, role] of Object.entries({ one: "Primary", two: "Secondary", three: "Standby" })) {
    await reportNode(cluster, node, { labels });
    await net.told(node, { role });
  }
  await net.served("PartlyServed", /witness/);
  await net.told("node-a", undefined);
  await reportNode(cluster, "one", { labels, alive: false });
  await net.status({ speakers: ["two", "three"] });
  await net.told("one", { role: "Standby" });
  await cluster.delete(Node, "one");
  await eventually(async () => expect(await cluster.client.get(NodeState, { name: "one" })).toBeUndefined());
});
