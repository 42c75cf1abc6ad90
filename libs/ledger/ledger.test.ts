import { expect, test } from "vitest";
import { BLOCKS_ANNOTATION } from "#api/names";
import { formatAddress } from "#ipam/address";
import { usageOf } from "#ipam/usage";
import { Controller, NETWORK, Store, settle } from "./world.fixture.js";

const HOUR = 3_600_000;
const mac = (n) => `52:54:00:00:00:0${n}`;
const ip = (n) => `10.0.0.${n}`;
const RANGE = { start: ip(10), end: ip(12) };

const pool =
  (config = {}, spec = {}, name = "lab") =>
  ({ store }) =>
    store.put("pools", name, {
      networkName: "lab",
      ipv4Config: { cidr: "10.0.0.0/24", serverIP: ip(2), router: ip(1), pool: RANGE, leaseTime: 3600, ...config },
      ...spec,
    });
const claim =
  (name, n, nic = {}, spec = {}) =>
  ({ store }) =>
    store.put("claims", name, {
      vmName: name,
      networkConfigs: [{ networkName: "lab", macAddress: mac(n), ...nic }],
      ...spec,
    });
const remove =
  (name, departure) =>
  ({ store }) =>
    store.delete("claims", name, departure);
const removePool =
  (name = "lab") =>
  ({ store }) =>
    store.delete("pools", name);
const removeBlock = ({ store }) => store.delete("blocks", "lab-10-0-0-0");
const wait =
  (ms) =>
  ({ store }) =>
    (store.now += ms);
const listBlocks =
  (list) =>
  ({ store }) => {
    const object = store.objects.pools.get("lab");
    store.write("pools", {
      ...object,
      metadata: { ...object.metadata, annotations: { [BLOCKS_ANNOTATION]: `${NETWORK}: ${list}` } },
    });
  };
const whileDown =
  (...steps) =>
  (world) => {
    for (const step of steps) step(world);
    world.controller = new Controller(world.store);
  };
const at = (n) => ({ ipAddress: ip(n) });
const eth0 = { interfaceName: "eth0" };
const reserve = (n, m) => ({ reservations: [{ address: ip(n), macAddress: m && mac(m) }] });
const named = { reservations: [{ address: ip(10), claimName: "a" }] };
const one = { pool: { start: ip(10), end: ip(10) } };
const upper = pool(
  { cidr: "10.0.1.0/24", serverIP: "10.0.1.2", router: undefined, pool: { start: "10.0.1.50" } },
  {},
  "upper",
);

async function play(steps) {
  const store = new Store();
  const world = { store, controller: new Controller(store) };
  for (const step of steps) {
    step(world);
    await settle(store, [world.controller]);
    showServerIP(world);
    await settle(store, [world.controller]);
    store.now += 1;
  }
  return world;
}

/** As the ippool feature would. */
function showServerIP({ store, controller }) {
  const address = controller.ledger.outcomeOf({ network: NETWORK, owner: "IPPool/default/lab/serverIP" })?.address;
  if (address)
    store.write("pools", { ...store.objects.pools.get("lab"), status: { serverIP: formatAddress(address) } });
}

const last = (address) => address?.split(".")[3];

// Each row: the steps, what each claim shows, and which MAC each address is served to.
test.each([
  ["gives the lowest addresses", [pool(), claim("a", 1), claim("b", 2)], { a: "10", b: "11" }, { 10: 1, 11: 2 }],
  ["waits for its pool", [claim("a", 1)], { a: "NoPool" }, {}],
  [
    "steps over exclusions",
    [pool({ pool: { exclude: ["10.0.0.0/28", "10.0.0.16 - 10.0.0.20", ip(21)] } }), claim("a", 1)],
    { a: "22" },
    { 22: 1 },
  ],
  [
    "gives its own DNS and NTP servers' addresses only to a claim that names them",
    [pool({ dns: [ip(10)], ntp: [ip(11), "time.example"] }), claim("a", 1), claim("dns", 2, at(10))],
    { a: "12", dns: "10" },
    { 10: 2, 12: 1 },
  ],
  ["takes a default serverIP first", [claim("a", 1), pool({ serverIP: undefined })], { a: "11" }, { 11: 1 }],
  [
    "moves a default serverIP off a new router",
    [pool({ serverIP: undefined }), pool({ serverIP: undefined, router: ip(10) }), claim("a", 1)],
    { a: "12" },
    { 12: 1 },
  ],
  [
    "spills into the network's next pool",
    [pool(one), upper, claim("a", 1), claim("b", 2)],
    { a: "10", b: "50" },
    { 10: 1, 50: 2 },
  ],
  [
    "prefers a never-used address",
    [pool(), claim("a", 1), remove("a", "machineGone"), claim("b", 2)],
    { b: "11" },
    { 11: 2 },
  ],
  [
    "then the longest released",
    [pool(), claim("a", 1), claim("b", 2), claim("c", 3), remove("b"), remove("a"), wait(HOUR), claim("d", 4)],
    { c: "12", d: "11" },
    { 11: 4, 12: 3 },
  ],
  [
    "keeps an address back while its lease may run",
    [pool(one), claim("a", 1), remove("a"), claim("b", 2), wait(HOUR - 9000)],
    { b: "PoolExhausted" },
    {},
  ],
  [
    "gives it out when the lease is over",
    [pool(one), claim("a", 1), remove("a"), claim("b", 2), wait(HOUR)],
    { b: "10" },
    { 10: 2 },
  ],
  [
    "gives it out at once if the machine is gone",
    [pool(one), claim("a", 1), claim("b", 2), remove("a", "machineGone")],
    { b: "10" },
    { 10: 2 },
  ],
  [
    "remembers the longest lease",
    [pool(one), claim("a", 1), pool({ ...one, leaseTime: 60 }), remove("a"), claim("b", 2), wait(HOUR / 2)],
    { b: "PoolExhausted" },
    {},
  ],
  [
    "waits a day for an owner that went unseen",
    [pool(one), claim("a", 1), whileDown(remove("a")), claim("b", 2), wait(23 * HOUR)],
    { b: "PoolExhausted" },
    {},
  ],
  [
    "but no longer",
    [pool(one), claim("a", 1), whileDown(remove("a")), claim("b", 2), wait(24 * HOUR)],
    { b: "10" },
    { 10: 2 },
  ],
  [
    "gives an owner its address back",
    [pool(), claim("a", 1), remove("a"), claim("b", 2), claim("a", 1)],
    { a: "10", b: "11" },
    { 10: 1, 11: 2 },
  ],
  ["and a MAC too", [pool(), claim("a", 1), remove("a"), claim("renamed", 1)], { renamed: "10" }, { 10: 1 }],
  ["follows a named NIC to a new MAC", [pool(), claim("a", 1, eth0), claim("a", 2, eth0)], { a: "10" }, { 10: 2 }],
  ["follows a MAC to a new NIC name", [pool(), claim("a", 1), claim("a", 1, eth0)], { a: "10" }, { 10: 1 }],
  [
    "lets two NICs swap MACs",
    [pool(), claim("a", 1, eth0), claim("b", 2, eth0), claim("a", 2, eth0), claim("b", 1, eth0)],
    { a: "10", b: "11" },
    { 10: 2, 11: 1 },
  ],
  ["leaves a MAC with its first holder", [pool(), claim("b", 1), claim("a", 1)], { a: "MacInUse", b: "10" }, { 10: 1 }],
  ["frees nothing when the second goes", [pool(), claim("a", 1), claim("b", 1), remove("b")], { a: "10" }, { 10: 1 }],
  [
    "keeps a MAC for a holder that a restore may bring back",
    [pool(), claim("a", 1), whileDown(remove("a")), claim("b", 1), claim("a", 1)],
    { a: "10", b: "MacInUse" },
    { 10: 1 },
  ],
  [
    "but only for ten minutes",
    [pool(), claim("a", 1), whileDown(remove("a")), claim("b", 1), wait(HOUR / 6)],
    { b: "11" },
    { 11: 1 },
  ],
  [
    "waits for the blocks of a pool that is not back yet",
    [pool(), listBlocks("10.0.1.0/24"), claim("a", 1)],
    { a: "PoolNotReady" },
    {},
  ],
  [
    "gives a first holder that is restored later its MAC back",
    [pool(), claim("a", 1), whileDown(remove("a")), claim("b", 1), wait(HOUR), claim("a", 1)],
    { a: "10", b: "11 MacInUse" },
    { 10: 1 },
  ],
  ["gives a static address outside the range", [pool(), claim("a", 1, at(99))], { a: "99" }, { 99: 1 }],
  ["changes a static address", [pool(), claim("a", 1, at(10)), claim("a", 1, at(11))], { a: "11" }, { 11: 1 }],
  [
    "keeps the old one if the new is taken",
    [pool(), claim("a", 1), claim("b", 2), claim("a", 1, at(11))],
    { a: "10 AddressTaken", b: "11" },
    { 10: 1, 11: 2 },
  ],
  [
    "serves static claims before others that wait",
    [claim("a", 1), claim("b", 2, at(10)), pool()],
    { a: "11", b: "10" },
    { 10: 2, 11: 1 },
  ],
  [
    "refuses static addresses that it must not give",
    [
      pool({ pool: { exclude: [ip(50)] }, ...reserve(60) }),
      claim("a", 1, at(50)),
      claim("b", 2, at(1)),
      claim("c", 3, at(255)),
      claim("d", 4, { ipAddress: "10.9.0.1" }),
      claim("e", 5, at(60)),
    ],
    { a: "AddressExcluded", b: "AddressExcluded", c: "AddressExcluded", d: "AddressOffSubnet", e: "AddressReserved" },
    {},
  ],
  [
    "keeps a reservation for the claim that it names",
    [pool(named), claim("b", 2), claim("c", 3, at(10)), claim("a", 1)],
    { a: "10", b: "11", c: "AddressReserved" },
    { 10: 1, 11: 2 },
  ],
  [
    "and gives it to that claim again",
    [pool(named), claim("a", 1), remove("a", "machineGone"), claim("a", 4)],
    { a: "10" },
    { 10: 4 },
  ],
  ["serves a reservation with no claim", [pool(reserve(10, 7)), claim("a", 1)], { a: "11" }, { 10: 7, 11: 1 }],
  ["hands a reservation to its MAC's claim", [pool(reserve(60, 1)), claim("a", 1)], { a: "60" }, { 60: 1 }],
  ["takes it back afterwards", [pool(reserve(60, 1)), claim("a", 1), remove("a")], {}, { 60: 1 }],
  ["moves a claim to a new reservation", [pool(), claim("a", 1), pool(reserve(60, 1))], { a: "60" }, { 60: 1 }],
  [
    "keeps a reserved address from leaving with a NIC",
    [pool(reserve(60, 1)), claim("a", 1, eth0), claim("a", 2, eth0)],
    { a: "10" },
    { 10: 2, 60: 1 },
  ],
  [
    "never serves a reserved MAC twice",
    [pool(reserve(60, 1)), claim("a", 2, { ...eth0, ...at(10) }), claim("a", 1, { ...eth0, ...at(10) })],
    { a: "10 AddressReserved" },
    { 60: 1 },
  ],
  [
    "lets no claim pause a reservation",
    [pool(reserve(60, 1)), claim("a", 1), claim("a", 1, {}, { paused: true })],
    { a: "60" },
    { 60: 1 },
  ],
  [
    "leaves a holder in place when its address is reserved",
    [pool(), claim("a", 1), pool(reserve(10, 7))],
    { a: "10" },
    { 10: 1 },
  ],
  ["or excluded", [pool(), claim("a", 1), pool({ pool: { exclude: [ip(10)] } })], { a: "10" }, { 10: 1 }],
  [
    "allocates nothing while paused",
    [pool(), claim("a", 1), pool({}, { paused: true }), claim("b", 2)],
    { a: "10", b: "PoolPaused" },
    { 10: 1 },
  ],
  [
    "keeps a paused claim's address unserved",
    [pool(), claim("a", 1), claim("a", 1, {}, { paused: true }), claim("b", 2)],
    { a: "10 Paused", b: "11" },
    { 11: 2 },
  ],
  [
    "allocates nothing from an invalid pool",
    [pool(), claim("a", 1), pool({ router: ip(255) }), claim("b", 2)],
    { a: "10", b: "PoolNotReady" },
    { 10: 1 },
  ],
  ["keeps an address whose pool is gone", [pool(), upper, claim("a", 1), removePool()], { a: "10 NoPool" }, { 10: 1 }],
  [
    "renumbers when the pool comes back elsewhere",
    [
      pool(),
      claim("a", 1),
      removePool(),
      pool({ cidr: "10.0.5.0/24", serverIP: "10.0.5.2", router: undefined, pool: { start: "10.0.5.77" } }),
    ],
    { a: "77" },
    { 77: 1 },
  ],
  [
    "freezes while a listed block is missing",
    [pool(), claim("a", 1), listBlocks("10.0.0.0/24"), removeBlock, claim("b", 2)],
    { a: "10", b: "PoolNotReady" },
    {},
  ],
  [
    "rebuilds a block from status once it is unlisted",
    [
      pool(),
      claim("x", 3),
      claim("a", 1),
      remove("x"),
      listBlocks("10.0.0.0/24"),
      removeBlock,
      claim("b", 2),
      listBlocks(""),
    ],
    { a: "11", b: "10" },
    { 10: 2, 11: 1 },
  ],
])("%s", async (_name, steps, wantShown, wantServed) => {
  const { store } = await play(steps);
  const shown = [...store.objects.claims].map(([name, { status }]) => {
    const { allocatedIPAddress, reason } = status.networkConfigs[0];
    return [name, [last(allocatedIPAddress), reason].filter(Boolean).join(" ")];
  });
  const served = store.entries().filter((entry) => entry.mac && !entry.releasedAt && !entry.paused);
  expect(Object.fromEntries(shown)).toEqual(wantShown);
  expect(Object.fromEntries(served.map((entry) => [last(entry.address), Number(entry.mac.at(-1))]))).toEqual(
    wantServed,
  );

  const { writes } = store;
  await settle(store, [new Controller(store)]);
  expect(store.writes, "a restart writes nothing").toBe(writes);
});

test("counts used, available, released and stranded addresses", async () => {
  const config = { serverIP: undefined, pool: { start: ip(10), end: ip(19) }, ...reserve(19, 7) };
  const narrowed = pool({ ...config, pool: { ...config.pool, exclude: [ip(11)] } });
  const { store, controller } = await play([
    pool(config),
    claim("a", 1),
    claim("b", 2),
    claim("c", 3, at(99)),
    remove("b"),
    narrowed,
  ]);
  const keeper = controller.ledger.keepers.get(NETWORK);
  const usage = usageOf(keeper.pools[0], keeper.replica.book, (owner) => keeper.demandOf(owner), store.now);
  expect({ ...usage, stranded: usage.stranded.map(({ entry }) => entry.hostname) }).toEqual({
    used: 3,
    available: 6,
    released: 1,
    stranded: ["a"],
  });
});

test("claims that wait together share one write of the block", async () => {
  const together = (world) => [1, 2, 3].forEach((n) => claim(`c${n}`, n)(world));
  const { store } = await play([together, pool()]);
  expect(store.history.blocks).toHaveLength(1);
});
