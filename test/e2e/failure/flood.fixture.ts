// Floods eth0 until it is killed. Its arguments are the machine's own MAC and the pool's serverIP.
import { randomFillSync, randomInt } from "node:crypto";
import { setImmediate as breathe } from "node:timers/promises";
import { buildRequest } from "#dhcp/client";
import { HEADERS } from "#dhcp/frame";
import { FIELD, MESSAGE_TYPES } from "#dhcp/protocol";
import { toAddress } from "#ipam/address";
import { ARP_SENDER_MAC, writeArpRequest } from "#link/arp";
import { findLink } from "#link/links";
import { macBytes } from "#link/mac";
import { PacketSocket } from "#link/socket";

const [mac = "", serverIP = ""] = process.argv.slice(2);
const ETHERNET_HEADER = 14;
const socket = new PacketSocket(findLink("eth0")!.index, { onFrame() {}, onError: console.error });
const requests = MESSAGE_TYPES.map((type) => buildRequest({ type, mac, xid: 1, requested: serverIP }));
const decline = buildRequest({ type: "DECLINE", mac, xid: 1 });

function inventMac(frame: Buffer, at: number): Buffer {
  frame[at] = 0x06;
  frame.writeUIntBE(randomInt(2 ** 40), at + 1, 5);
  return frame;
}

const stranger = () => inventMac(Buffer.from(requests[randomInt(requests.length)]!), HEADERS + FIELD.chaddr);

const KINDS: (() => Buffer)[] = [
  stranger,
  () => randomFillSync(stranger(), HEADERS),
  () => randomFillSync(stranger(), HEADERS + FIELD.options),
  () => randomFillSync(stranger(), randomInt(ETHERNET_HEADER, HEADERS), 1),
  () => stranger().subarray(0, randomInt(ETHERNET_HEADER, HEADERS + FIELD.options)),
  // The one frame that a known machine can have logged.
  () => decline,
  () => {
    const frame = Buffer.alloc(60);
    writeArpRequest(frame, 0, macBytes(mac), randomInt(2 ** 32), toAddress(serverIP));
    return inventMac(frame, ARP_SENDER_MAC);
  },
];

for (;;) {
  socket.batch(() => {
    for (let round = 0; round < 8; round++) for (const make of KINDS) socket.sendFrame(make());
  });
  await breathe();
}
