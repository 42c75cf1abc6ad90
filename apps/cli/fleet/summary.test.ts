import { expect, test } from "vitest";
import { heartbeatOf } from "#fleet/heartbeat";
import { SYNCED } from "#fleet/kinds";
import { summarise } from "./summary.js";

const NOW = Date.parse("2030-01-01T00:00:00Z");
const DAY = 86_400_000;
const ago = (ms) => new Date(NOW - ms).toISOString();

function info({ changed = DAY, status = "True", generation = 1 } = {}) {
  const conditions = [{ type: SYNCED, status, observedGeneration: 1, message: "why" }];
  return { metadata: { name: "a", generation }, status: { lastChangeTime: ago(changed), conditions } };
}

function beat(ms, { cluster = "a", ...spec } = {}) {
  const lease = heartbeatOf(cluster, NOW - ms);
  return new Map([[cluster, { ...lease, spec: { ...lease.spec, ...spec } }]]);
}

test.each([
  ["at rest", info(), beat(0), "Heard", 0, []],
  ["at the end of its time", info(), beat(180_000), "Heard", 180_000, []],
  ["dead at rest", info(), beat(180_001), "Silent", 180_001, ["Silent"]],
  ["that asks for a longer time", info(), beat(DAY, { leaseDurationSeconds: 1e9 }), "Silent", DAY, ["Silent"]],
  ["a little ahead", info(), beat(-60_000), "Heard", -60_000, []],
  ["far ahead", info(), beat(-60_001), "ClockAhead", -60_001, ["ClockAhead"]],
  ["before its first heartbeat", info({ changed: 1000 }), new Map(), "Heard", 1000, []],
  ["dead before its first heartbeat", info(), new Map(), "Silent", DAY, ["Silent"]],
  ["whose Lease has no time", info(), beat(0, { renewTime: undefined }), "Silent", DAY, ["Silent"]],
  ["beside a live one", info(), beat(0, { cluster: "b" }), "Silent", DAY, ["Silent"]],
  ["that fails in part", info({ status: "False" }), beat(0), "Heard", 0, ["Unsynced"]],
  ["that says it is blind", info({ status: "False", changed: 0 }), beat(DAY), "Silent", DAY, ["Silent", "Unsynced"]],
  ["behind its spec", info({ generation: 2 }), beat(0), "Heard", 0, ["Stale"]],
  ["dead and behind its spec", info({ generation: 2 }), beat(DAY), "Silent", DAY, ["Silent"]],
  ["that never reported", { metadata: { name: "a" } }, new Map(), "Silent", undefined, ["NoStatus"]],
  ["whose Lease may not be read", info(), undefined, "Unknown", undefined, []],
])("a cluster %s", (_name, object, leases, heartbeat, heardAgo, reasons) => {
  const { faults, lastHeardTime, ...summary } = summarise(object, leases, NOW);
  expect(summary).toMatchObject({ heartbeat, state: reasons[0] ?? "Synced" });
  expect(lastHeardTime).toBe(heardAgo === undefined ? undefined : ago(heardAgo));
  expect(faults.map(({ reason }) => reason)).toEqual(reasons);
});
