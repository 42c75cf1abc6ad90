import { toAddress } from "#ipam/address";
import { buildRequest, readReply } from "./client.js";
import { decide, isAnswer } from "./decide.js";
import { toMac } from "./mac.js";
import { Message } from "./message.js";
import { ReplyWriter } from "./reply.js";
import { Subnet } from "./subnet.js";

export const CLIENT = "52:54:00:00:00:01";
export const PORT = "be:27:4d:00:00:01";
export const ADDRESS = "192.168.48.81";
export const SERVER = "192.168.48.77";
const CONFIG = { cidr: "192.168.48.0/24", serverIP: SERVER, router: "192.168.48.1", leaseTime: 300 };

// Shared, as in the agent, so that what one message leaves behind would show in the next.
const request = new Message();
const writer = new ReplyWriter();
const SLOT = 2048;

export const frameOf = (fields) => buildRequest({ type: "DISCOVER", mac: CLIENT, xid: 0xfeedbeef, ...fields });

/** What a server that knows the client does with a frame. */
export function serve(input, { config = {}, hostname = "web-1", mtu = 1500, broadcast = false, boot } = {}) {
  const fault = request.read(Buffer.concat([Buffer.alloc(SLOT), input]), SLOT, input.length);
  if (fault) return { verdict: fault };
  const subnet = new Subnet({ ...CONFIG, ...config });
  const holder = { address: toAddress(ADDRESS), hostname, boot };
  const verdict = decide(request, holder, subnet);
  if (!isAnswer(verdict)) return { verdict };

  const output = Buffer.alloc(2 * SLOT, 0xaa);
  const omittedBefore = writer.omitted;
  const sender = { mac: toMac(PORT), mtu };
  const length = writer.write(output, SLOT, { answer: verdict, request, holder, subnet, sender, broadcast });
  const frame = output.subarray(SLOT, SLOT + length);
  return { verdict, frame, reply: readReply(frame), omitted: writer.omitted - omittedBefore };
}

export const exchange = (fields, setup) => serve(frameOf(fields), setup);

/** Checks both checksums as a receiver does, by other means than the code that writes them. */
export function checksumsHold(frame) {
  const sumsToZero = (...parts) => {
    const hex = Buffer.concat(parts).toString("hex");
    return BigInt(`0x${hex.length % 4 ? `${hex}00` : hex}`) % 0xffffn === 0n;
  };
  const pseudoHeader = [frame.subarray(26, 34), Buffer.of(0, 17), frame.subarray(38, 40)];
  const udp = frame.subarray(34);
  return sumsToZero(frame.subarray(14, 34)) && udp.readUInt16BE(6) !== 0 && sumsToZero(...pseudoHeader, udp);
}
