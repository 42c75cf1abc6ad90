import { expect, test } from "vitest";
import { Controller, flush, Store, settle } from "./world.fixture.js";

const SCHEDULES = Number(process.env.SCHEDULES ?? 2000);
const STEPS = 250;

function randomFrom(seed) {
  let state = seed;
  const below = (n) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * n);
  };
  return { below, pick: (items) => items[below(items.length)], oneIn: (n) => below(n) === 0 };
}

// Six addresses over three blocks, for eight machines: blocks race with each other, and addresses change hands.
const ADDRESSES = ["10.0.0.8", "10.0.0.9", "10.0.1.8", "10.0.1.9", "10.0.2.8", "10.0.2.9"];
const NAMES = ["a", "b", "c", "d", "e", "f", "g", "h"];
const poolOf = (addresses) => ({
  networkName: "lab",
  ipv4Config: {
    cidr: "10.0.0.0/22",
    serverIP: "10.0.0.2",
    leaseTime: 600,
    pool: { ranges: addresses.map((start) => ({ start, end: start })) },
  },
});

const nicOf = (claim) => claim?.status?.networkConfigs[0];
const addressOf = (claim) => nicOf(claim)?.allocatedIPAddress;

function userAction(store, { below, pick, oneIn }) {
  const name = pick(NAMES);
  const claim = store.objects.claims.get(name);
  if (oneIn(12))
    return oneIn(4)
      ? store.delete("pools", "lab")
      : store.put("pools", "lab", poolOf(ADDRESSES.filter((_, i) => i === 5 || !oneIn(4))));
  if (claim && !oneIn(3)) return store.delete("claims", name, pick(["deleted", "machineGone", "machineGone"]));
  const macAddress = `52:54:00:00:00:0${oneIn(5) ? below(8) : NAMES.indexOf(name)}`;
  const ipAddress = oneIn(5) ? pick(ADDRESSES) : undefined;
  store.put("claims", name, {
    vmName: name,
    networkConfigs: [{ networkName: "lab", interfaceName: "eth0", macAddress, ipAddress }],
  });
}

/** What must hold after every single write. */
function checkWrite(store, kind, now, before) {
  if (kind !== "claims") return;
  const { name } = now.metadata;
  const address = addressOf(now);
  const asked = now.spec.networkConfigs[0].ipAddress;
  if (addressOf(before) && address !== addressOf(before) && address !== asked)
    throw new Error(`${name} moved from ${addressOf(before)} to ${address}`);
  const twin =
    address && [...store.objects.claims.values()].find((other) => other !== now && addressOf(other) === address);
  if (twin) throw new Error(`${name} and ${twin.metadata.name} both show ${address}`);
}

/** What must hold once the faults have stopped. */
function checkRest(store) {
  const claims = [...store.objects.claims.values()];
  const held = store.entries().filter(({ releasedAt }) => !releasedAt);
  const inLedger = held.map(({ owner, address }) => `${owner.split("/")[2]} ${address}`);
  const inStatus = claims.filter(addressOf).map((claim) => `${claim.metadata.name} ${addressOf(claim)}`);
  expect(inLedger.sort(), "the ledger and the claims agree").toEqual(inStatus.sort());

  const macs = held.flatMap(({ mac }) => mac ?? []);
  expect(new Set(macs).size, "one address for each MAC").toBe(macs.length);
  for (const claim of claims) {
    const { reason, macAddress, allocatedIPAddress } = nicOf(claim);
    if (!reason) expect(held.find(({ mac }) => mac === macAddress)?.address).toBe(allocatedIPAddress);
    if (reason === "PoolExhausted")
      expect(held, "nobody waits while an address is free").toHaveLength(ADDRESSES.length);
    if (reason === "MacInUse") expect(macs).toContain(macAddress);
  }
}

async function simulate(seed, tally) {
  const random = randomFrom(Math.imul(seed, 2654435761));
  const { below, pick, oneIn } = random;
  const store = new Store();
  const faults = [];
  store.afterWrite = (kind, now, before) => {
    try {
      checkWrite(store, kind, now, before);
    } catch (error) {
      faults.push(error);
    }
  };
  store.put("pools", "lab", poolOf(ADDRESSES));
  const controllers = [new Controller(store), new Controller(store)];
  const stalled = [[], []];

  for (let step = 0; step < STEPS; step++) {
    const which = below(2);
    store.now += 20;
    if (oneIn(12)) userAction(store, random);
    else if (oneIn(80)) {
      // A request already sent still reaches the server after its sender has died.
      for (const request of controllers[which].requests.splice(0)) request(oneIn(2));
      controllers[which] = new Controller(store);
    } else if (oneIn(30)) stalled[which] = ["pools", "blocks", "claims"].filter(() => oneIn(3));
    else pick(controllers[which].steps(stalled[which]))?.(oneIn(25));
    await flush();
  }

  store.put("pools", "lab", poolOf(ADDRESSES));
  await settle(store, controllers, pick);
  // An address that comes free may let a claim move to its static one, and release another.
  for (let writes = -1; writes !== store.writes; ) {
    writes = store.writes;
    store.now += 2 * 86_400_000;
    await settle(store, controllers, pick);
  }
  if (faults[0]) throw faults[0];
  checkRest(store);
  tally.allocations += store.history.claims.filter(({ now, before }) => addressOf(now) && !addressOf(before)).length;
}

test("two leaders with stale caches, lost answers and crashes never duplicate, move or leak an address", {
  timeout: 600_000,
}, async () => {
  const tally = { allocations: 0 };
  const seeds = process.env.SEED ? [Number(process.env.SEED)] : Array.from({ length: SCHEDULES }, (_, i) => i + 1);
  for (const seed of seeds) {
    await simulate(seed, tally).catch((error) => {
      error.message = `SEED=${seed}: ${error.message}`;
      throw error;
    });
  }
  expect(tally.allocations).toBeGreaterThan(seeds.length * 2);
});
