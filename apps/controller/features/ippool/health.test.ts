import { expect, test } from "vitest";
import { readiness } from "./health.js";

const usage = { available: 1, stranded: [] };
const stranded = [{ address: 0x0a000005, entry: { owner: "Claim/default/web/eth0" } }];
const unmet = (reason) => [{ field: "The reservation", problem: { reason, message: "Cause." } }];

test.for([
  ["Ready", true, {}, /gives out addresses/],
  ["Paused", false, { halt: { reason: "Paused", message: "Cause." }, unmet: unmet("AddressTaken") }, /^Cause\.$/],
  ["LedgerUnwritable", false, { unmet: unmet("LedgerUnwritable") }, /^Cause\.$/],
  ["Full", true, { usage: { ...usage, available: 0 } }, /Widen/],
  ["ReservationUnmet", true, { unmet: unmet("AddressTaken") }, /^The reservation: Cause\.$/],
  ["ReservationUnmet", true, { pool: { ignoredReservations: ["Ignored."] } }, /^Ignored\.$/],
  [
    "AddressesStranded",
    true,
    { usage: { available: 0, stranded } },
    /10.0.0.5 \(Claim default\/web\).*No address is free/,
  ],
])("%s is %s", ([reason, ok, seen, message]) => {
  expect(readiness(Object.assign({ pool: { ignoredReservations: [] }, usage, unmet: [] }, seen))).toEqual({
    ok,
    reason,
    message: expect.stringMatching(message),
  });
});
