// A beat is an ARP probe for the sender's own address, which enters no cache and gets no answer. Its claims follow
// the ARP packet, where other machines see only padding: a mark, a count, then an address and a rank for each.
import type { Address } from "#ipam/address";
import { arpSender, writeArpProbe } from "#link/arp";
import type { Claim } from "./election.js";

const MARK = Buffer.from("berth1");
const MARK_AT = 42;
const COUNT_AT = MARK_AT + MARK.length;
const CLAIMS_AT = COUNT_AT + 1;
const CLAIM_SIZE = 5;
/** Fits an MTU of 1280. */
const CLAIMS_PER_FRAME = 240;

export function beatFrames(mac: Uint8Array, own: Address, claims: Claim[]): Buffer[] {
  return Array.from({ length: Math.ceil(claims.length / CLAIMS_PER_FRAME) }, (_, n) => {
    const part = claims.slice(n * CLAIMS_PER_FRAME, (n + 1) * CLAIMS_PER_FRAME);
    const frame = Buffer.alloc(Math.max(60, CLAIMS_AT + part.length * CLAIM_SIZE));
    writeArpProbe(frame, 0, mac, own);
    frame.set(MARK, MARK_AT);
    frame.writeUInt8(part.length, COUNT_AT);
    part.forEach(([address, rank], i) => {
      frame.writeUInt8(rank, frame.writeUInt32BE(address, CLAIMS_AT + i * CLAIM_SIZE));
    });
    return frame;
  });
}

/** Calls `onClaim` for each claim, if this ARP frame is a whole beat. */
export function readBeat(frame: Buffer, at: number, length: number, onClaim: (...claim: Claim) => void): void {
  if (length < CLAIMS_AT || arpSender(frame, at) !== 0 || MARK.compare(frame, at + MARK_AT, at + COUNT_AT) !== 0)
    return;
  const end = CLAIMS_AT + frame.readUInt8(at + COUNT_AT) * CLAIM_SIZE;
  if (end > length) return;
  for (let i = at + CLAIMS_AT; i < at + end; i += CLAIM_SIZE) onClaim(frame.readUInt32BE(i), frame.readUInt8(i + 4));
}
