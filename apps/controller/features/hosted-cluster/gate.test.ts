import { expect, test } from "vitest";
import { holdOn } from "./gate.js";

const NOW = Date.parse("2027-01-01T00:00:00Z");
const deleted = { deletionTimestamp: "2026-12-31T00:00:00Z" };

test.each([
  ["nothing is set", {}, {}, undefined, undefined],
  ["true, as typed", { pausedUntil: " True " }, {}, undefined, "Paused"],
  ["false", { pausedUntil: "false" }, {}, undefined, undefined],
  ["a time ahead", { pausedUntil: "2027-01-01t00:00:01z" }, {}, undefined, "Paused"],
  ["a time just reached, in another zone", { pausedUntil: "2027-01-01T01:00:00+01:00" }, {}, undefined, undefined],
  ["a mistyped time", { pausedUntil: "2020-13-45T00:00:00Z" }, {}, undefined, "Paused"],
  ["its own release", { release: "1" }, {}, "1", undefined],
  ["another release", { release: "2" }, {}, "1", "OtherRelease"],
  ["no release", {}, {}, "1", "OtherRelease"],
  ["deleted", {}, deleted, undefined, "Deleting"],
  ["deleted while paused", { pausedUntil: "true" }, deleted, undefined, "Paused"],
])("%s", (_name, spec, metadata, release, reason) => {
  expect(holdOn({ spec, metadata }, release, NOW)?.reason).toBe(reason);
});
