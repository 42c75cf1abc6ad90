import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { WorkQueue } from "./queue.js";

beforeEach(() => vi.useFakeTimers({ now: 0 }));
afterEach(() => vi.useRealTimers());

const advance = (ms) => vi.advanceTimersByTimeAsync(ms);
const slowly = () => new Promise((resolve) => setTimeout(resolve, 100));

function queueOf(reconcile, workers = 2) {
  const runs = [];
  const stop = new AbortController();
  const record = async (key) => reconcile(runs.push(`${key}@${Date.now()}`));
  return { runs, stop, queue: new WorkQueue(record, { workers, signal: stop.signal }) };
}
const timesOf = (runs) => runs.map((run) => Number(run.split("@")[1]));

test("runs each key once, in order, within the worker count", async () => {
  const { queue, runs } = queueOf(slowly);
  for (const key of "abacb") queue.add(key);
  expect(queue.depth).toBe(3);
  await advance(1000);
  expect(runs).toEqual(["a@0", "b@0", "c@100"]);
  expect(queue.depth).toBe(0);
});

test("a key that changes while it runs is run once more, afterwards", async () => {
  const { queue, runs } = queueOf(slowly);
  queue.add("a");
  await advance(50);
  queue.add("a");
  queue.add("a");
  await advance(1000);
  expect(runs).toEqual(["a@0", "a@100"]);
});

test("backs off up to a limit, and starts afresh after a success", async () => {
  const { queue, runs } = queueOf((run) => {
    if (run !== 14) throw new Error("failed");
  });
  queue.add("a");
  await advance(100_000);
  const gaps = timesOf(runs)
    .slice(1)
    .map((time, i) => time - timesOf(runs)[i]);
  expect(gaps).toHaveLength(13);
  for (const [i, gap] of gaps.entries()) {
    const full = Math.min(20 * 2 ** i, 10_000);
    expect(gap).toBeGreaterThanOrEqual(full * 0.75);
    expect(gap).toBeLessThanOrEqual(full + 1);
  }
  queue.add("a");
  await advance(25);
  expect(runs).toHaveLength(16);
});

test.for([
  ["the earliest delay wins", [500, 100, 300], 100],
  ["a delay too long for a timer is cut to a day", [Infinity], 86_400_000],
])("%s", async ([, delays, at]) => {
  const { queue, runs } = queueOf(() => {});
  for (const ms of delays) queue.addAfter("a", ms);
  await advance(at - 1);
  expect(runs).toEqual([]);
  await advance(1000);
  expect(runs).toHaveLength(1);
});

test("a reconcile can ask to run again", async () => {
  const { queue, runs } = queueOf((run) => (run === 1 ? { requeueAfterMs: 300 } : {}));
  queue.add("a");
  await advance(299);
  expect(runs).toHaveLength(1);
  await advance(1000);
  expect(runs).toHaveLength(2);
});

test("once stopped, it finishes what runs and starts nothing", async () => {
  const { queue, runs, stop } = queueOf(slowly, 1);
  for (const key of "ab") queue.add(key);
  await advance(10);
  stop.abort();
  const drained = queue.drain().then(() => Date.now());
  await advance(1000);
  expect([await drained, runs]).toEqual([100, ["a@0"]]);
});
