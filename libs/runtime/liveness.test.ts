import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Liveness } from "./liveness.js";

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

const lease = (ageMs, holderIdentity = "a") => ({
  spec: { holderIdentity, leaseDurationSeconds: 30, renewTime: new Date(Date.now() - ageMs).toISOString() },
});

test.for([
  ["a fresh Lease", () => lease(0), true, true],
  ["an old Lease, seen for the first time", () => lease(100_000), true, false],
  ["a renewal by a node whose clock is behind", () => lease(100_000), false, true],
  ["a clean stop", () => lease(0, ""), false, false],
  ["a deleted Lease", () => undefined, false, false],
])("%s", ([, make, firstSight, alive]) => {
  const liveness = new Liveness(() => {});
  liveness.observe("a", make(), firstSight);
  vi.advanceTimersByTime(29_999);
  expect(liveness.isAlive("a")).toBe(alive);
  vi.advanceTimersByTime(1);
  expect(liveness.isAlive("a")).toBe(false);
});
