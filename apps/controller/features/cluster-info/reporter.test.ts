import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Reporter } from "./reporter.js";

vi.mock("./followed.js", () => ({
  Followed: class {
    health = { state: "watching" };
    ref = { name: "any" };
    read = () => ({ metadata: { uid: "own-id" } });
  },
}));

beforeEach(() => vi.useFakeTimers({ now: 0 }));
afterEach(() => vi.useRealTimers());

/** A reporter that makes a pass every 10 s, in a world whose parts fail while they are named in `broken`. */
function start() {
  const world = { broken: [], beats: [], warnings: [], writes: 0, stored: { metadata: {} } };
  const use = (part) => {
    if (world.broken.includes(part)) throw new Error(`${part} is broken`);
  };
  let pass;
  const context = {
    signal: new AbortController().signal,
    log: { info() {} },
    events: { warn: (...words) => world.warnings.push(words.at(-1)) },
    client: { request: async () => use("own API server") ?? { gitVersion: "v1.30.0", groups: [] } },
    cache: ({ plural }) => ({
      health: { state: world.broken.includes(plural) ? "broken" : "watching" },
      values: () => [],
    }),
    on() {},
    collect() {},
    queue(reconcile) {
      pass = reconcile;
      return { addAfter() {} };
    },
  };
  const hub = {
    read: async () => use("hub") ?? world.stored,
    async writeStatus(stored, status) {
      use("status");
      world.writes++;
      world.stored = { ...stored, status };
    },
    beat: async (now) => use("Lease") ?? world.beats.push(now / 1000),
  };
  const run = async (seconds) => {
    for (let left = seconds * 1000; left > 0; ) {
      const { requeueAfterMs } = await pass();
      vi.advanceTimersByTime(requeueAfterMs);
      left -= requeueAfterMs;
    }
  };
  const report = (options = {}) => new Reporter(context, { logServerAddress: {}, ...options }, hub, undefined);
  return Object.assign(world, { run, report });
}

test.each([
  ["at rest", {}, "True"],
  ["with an endpoint that cannot be found", { agentService: { namespace: "a", name: "b" } }, "False"],
])("%s, the status is written once and the Lease once a minute", async (_name, options, synced) => {
  const world = start();
  world.report(options);
  await world.run(130);
  expect(world).toMatchObject({ writes: 1, beats: [0, 60, 120], warnings: [] });
  expect(world.stored.status.conditions[0].status).toBe(synced);
});

test.each(["own API server", "nodes", "ippools", "hub", "status", "Lease"])(
  "no heartbeat while this is broken, and one as soon as it is mended: %s",
  async (part) => {
    const world = start();
    world.report();
    await world.run(10);
    world.broken = [part];
    world.stored.status.version = "out of date";
    await world.run(190);
    world.broken = [];
    await world.run(10);
    expect(world.beats).toEqual([0, 200]);
  },
);

test("no heartbeat vouches for a rival's report", async () => {
  const world = start();
  world.report();
  for (const seconds of [30, 10, 60]) {
    await world.run(seconds);
    world.stored.status.clusterID = "rival";
  }
  expect(world.beats).toEqual([0, 90]);
});

test("a refused heartbeat is explained once, and holds no report back", async () => {
  const world = start();
  world.report();
  world.broken = ["Lease"];
  await world.run(30);
  expect(world).toMatchObject({ writes: 1, warnings: [expect.stringMatching(/^No heartbeat .*Lease is broken/)] });
});
