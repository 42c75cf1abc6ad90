import fc from "fast-check";
import { expect, test } from "vitest";
import { toAddress } from "#ipam/address";
import { arpSender, arpTarget, isArp, isArpRequest, writeArpProbe } from "#link/arp";
import { macBytes } from "#link/mac";
import { beatFrames, readBeat } from "./beat.js";
import type { Claim } from "./election.js";

const MAC = macBytes("02:00:00:00:00:01");
const OWN = toAddress("192.168.1.5");
const beatOf = (...claims: Claim[]) => beatFrames(MAC, OWN, claims)[0]!;

/** Reads from the middle of a buffer, as from a socket's batch. */
function claimsIn(frame: Buffer, length = frame.length) {
  const claims: Claim[] = [];
  readBeat(Buffer.concat([Buffer.alloc(7, 0xff), frame]), 7, length, (...claim) => claims.push(claim));
  return claims;
}

test("any claims come back as they were sent, in frames that fit an MTU of 1280", () => {
  const claims = fc.array(fc.tuple(fc.nat(2 ** 32 - 1), fc.nat(255)), { maxLength: 700, size: "max" });
  const roundTrip = (sent: Claim[]) => {
    const frames = beatFrames(MAC, OWN, sent);
    expect(frames.flatMap((frame) => claimsIn(frame))).toEqual(sent);
    expect(frames.filter(({ length }) => length < 60 || length > 14 + 1280)).toEqual([]);
  };
  fc.assert(fc.property(claims, roundTrip), { seed: 1, numRuns: 50, examples: [[[]]] });
});

test("to other machines, a beat is a probe for the sender's own address", () => {
  const frame = beatOf([1, 0]);
  expect([isArp(frame, 0, frame.length), isArpRequest(frame, 0)]).toEqual([true, true]);
  expect([arpSender(frame, 0), arpTarget(frame, 0)]).toEqual([0, OWN]);
});

test("a beat that is cut short says nothing", () => {
  const frame = beatOf([1, 0], [2, 1], [3, 2]);
  for (let length = 0; length < frame.length; length++) expect(claimsIn(frame, length)).toEqual([]);
});

test("other ARP frames are not beats, whatever their padding", () => {
  const probe = Buffer.alloc(60);
  writeArpProbe(probe, 0, MAC, OWN);
  const request = beatOf([1, 0]);
  request.writeUInt32BE(OWN, 28);
  expect([probe.fill(1, 42), request].flatMap((frame) => claimsIn(frame))).toEqual([]);
});
