import { type Reply, readReply } from "#dhcp/client";
import { type Address, formatAddress } from "#ipam/address";
import { ARP_SENDER_MAC, arpSender, isArp } from "#link/arp";
import { isPortMac, macText } from "#link/mac";
import { describeOffer } from "./offer.js";

const SOURCE_MAC = 6;

/** What one frame shows of its sender. All text in it is printable ASCII. */
export type Sighting =
  | { kind: "Sibling"; mac: string }
  | { kind: "Machine"; address: Address; mac: string }
  | { kind: "Server"; address: string; mac: string; offer: string };

/** Reads a frame heard on the port whose MAC is `own`. It allocates, so it is not for every frame of a flood. */
export function sightingOf(frame: Buffer, at: number, length: number, own: Buffer): Sighting | undefined {
  const mac = macText(frame, at + SOURCE_MAC);
  if (isPortMac(frame, at + SOURCE_MAC)) return mac === macText(own) ? undefined : { kind: "Sibling", mac };
  if (isArp(frame, at, length)) {
    const address = arpSender(frame, at);
    return address === 0 ? undefined : { kind: "Machine", address, mac: macText(frame, at + ARP_SENDER_MAC) };
  }
  const reply = readReply(frame, at, length);
  // Only the answer to our own DISCOVER shows a server that answers strangers.
  if (reply?.type !== "OFFER" || reply.mac !== macText(own)) return undefined;
  return { kind: "Server", address: serverOf(reply), mac, offer: describeOffer(reply) };
}

const serverOf = ({ serverId, from }: Reply) => (serverId === formatAddress(0) ? from.address : serverId);
