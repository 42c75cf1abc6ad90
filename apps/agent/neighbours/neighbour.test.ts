import { expect, test } from "vitest";
import { toAddress } from "#ipam/address";
import { writeArpAnnouncement } from "#link/arp";
import { Neighbour } from "./neighbour.js";

/** Steps: `.` a probe, `x` one while cut off, `_` one without a carrier, `!` its ARP, `?` another machine's. */
function resultAfter(steps) {
  const place = { mac: "02:00:00:00:00:01", address: toAddress("10.0.0.1"), up: true };
  const socket = { output: Buffer.alloc(60), slot: 0, send() {} };
  let listener;
  const join = (_address, given) => {
    listener = given;
    return { place, socket };
  };
  const neighbour = new Neighbour({ address: "10.0.0.2" }, { join }, () => {});
  for (const step of steps) {
    place.up = step !== "_";
    const sender = { "!": "10.0.0.2", "?": "10.0.0.3" }[step];
    if (sender) {
      const frame = Buffer.alloc(60);
      listener.onArp(frame, 0, writeArpAnnouncement(frame, 0, Buffer.alloc(6, 2), toAddress(sender)));
    } else neighbour.probe(step !== "x");
  }
  return neighbour.result;
}

test.each([
  [".....", undefined],
  ["......", "Missed"],
  ["...?...", "Missed"],
  [".!.....", "Heard"],
  [".!......", "Missed"],
  ["......!", "Heard"],
  ["......x.....", undefined],
  ["......_", "NoInterface"],
  ["..._.....", undefined],
])("%s gives %s", (steps, result) => expect(resultAfter(steps)).toBe(result));
