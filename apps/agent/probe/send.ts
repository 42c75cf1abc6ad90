// The frames that an agent sends to find out who else is on a segment. None of them takes or claims an address.
import { randomInt } from "node:crypto";
import { buildRequest } from "#dhcp/client";
import { type Mac, writeMac } from "#dhcp/mac";
import type { Address } from "#ipam/address";
import { writeArpProbe } from "#link/arp";
import { macText } from "#link/mac";
import type { PacketSocket } from "#link/socket";

/** A port to probe from. */
export interface Outlet {
  macBytes: Buffer;
  socket: Pick<PacketSocket, "output" | "slot" | "send">;
}

/**
 * Probes go to the group of all IPv4 hosts. dhcpcd takes a broadcast probe for its own address as a rival's claim,
 * and after two, one from each speaker, it gives the address up.
 */
const ALL_HOSTS: Mac = 0x01005e000001;

/** Asks every DHCP server for an offer to the port's own MAC. No REQUEST follows, so no lease is taken. */
export function sendDiscover({ socket, macBytes }: Outlet): void {
  const frame = buildRequest({ type: "DISCOVER", mac: macText(macBytes), xid: randomInt(2 ** 32), broadcast: true });
  socket.output.set(frame, socket.slot);
  socket.send(frame.length);
}

/** Asks who has an address: everyone, or one machine. */
export function sendArpProbe({ socket, macBytes }: Outlet, address: Address, to: Mac = ALL_HOSTS): void {
  const length = writeArpProbe(socket.output, socket.slot, macBytes, address);
  writeMac(socket.output, socket.slot, to);
  socket.send(length);
}
