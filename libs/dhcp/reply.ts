import { chooseBoot, HTTP_CLIENT } from "./boot.js";
import type { Answer, Holder } from "./decide.js";
import { BROADCAST_ADDRESS, Envelope, ETHERNET_HEADER, HEADERS } from "./frame.js";
import { BROADCAST_MAC, type Mac, writeMac } from "./mac.js";
import type { Message } from "./message.js";
import { OptionWriter } from "./option-writer.js";
import {
  BOOTREPLY,
  BROADCAST_FLAG,
  CLIENT_PORT,
  ETHERNET,
  FIELD,
  MAX_DATAGRAM,
  MESSAGE_TYPES,
  MIN_DATAGRAM,
  OPTION,
  SERVER_PORT,
} from "./protocol.js";
import type { Subnet } from "./subnet.js";

/** The interface that a reply leaves from. */
export interface Sender {
  mac: Mac;
  mtu: number;
}

/** All that decides a reply's bytes. Callers on the packet path keep one and fill it again. */
export interface Reply {
  answer: Answer;
  request: Message;
  holder: Holder;
  subnet: Subnet;
  sender: Sender;
  /** Broadcast it even if the client can take unicast. A relay's reply still goes to the relay. */
  broadcast: boolean;
}

const NAK_TEXT = "this address is not yours";

/** Turns answers into Ethernet frames. */
export class ReplyWriter {
  /** How many options have been left out for lack of room, of those asked for or due to be echoed. */
  omitted = 0;
  private readonly options = new OptionWriter();
  private readonly envelope = new Envelope();
  private readonly tried = new Uint8Array(256);

  /** Writes the frame at `at`, where there must be room for 1514 bytes. Returns its length. */
  write(output: Buffer, at: number, reply: Reply): number {
    const { options } = this;
    const { answer, request, subnet } = reply;
    const asked = request.options;
    options.begin(output, at + HEADERS, maxDatagram(reply) - (HEADERS - ETHERNET_HEADER));
    writeFields(output, at + HEADERS, reply);
    options.putInteger(OPTION.messageType, MESSAGE_TYPES.indexOf(answer) + 1, 1);
    options.putInteger(OPTION.serverId, subnet.serverIP, 4);
    if (answer === "NAK") options.putText(OPTION.message, NAK_TEXT);
    else this.putEssentials(reply);

    // RFC 6842 and RFC 3046: both are echoed, and the relay's option comes last.
    const idSize = asked.size(OPTION.clientId);
    if (idSize > 0 && !options.put(OPTION.clientId, asked.bytes, asked.start(OPTION.clientId), idSize)) this.omitted++;
    let relaySize = asked.size(OPTION.relayInfo);
    if (!options.reserve(relaySize)) {
      relaySize = 0;
      this.omitted++;
    }
    if (answer !== "NAK") {
      this.tried.fill(0);
      this.putBoot(output, at + HEADERS, reply);
      this.putSettings(reply);
    }
    const length = options.finish(OPTION.relayInfo, asked.bytes, asked.start(OPTION.relayInfo), relaySize);

    address(this.envelope, reply);
    return this.envelope.seal(output, at, length);
  }

  private putEssentials({ request, subnet }: Reply): void {
    if (request.type !== "INFORM") for (const { code, value } of subnet.lease) this.options.put(code, value, 0, 4);
    this.options.putInteger(OPTION.subnetMask, subnet.mask, 4);
  }

  private putBoot(output: Buffer, at: number, { request, subnet, holder }: Reply): void {
    const boot = chooseBoot(request.options, subnet.boot, holder.boot);
    if (!boot) return;
    const { options, tried } = this;
    // Custom options with these codes would send the firmware elsewhere.
    tried[OPTION.vendorClass] = tried[OPTION.tftpServer] = tried[OPTION.bootFile] = 1;
    output.writeUInt32BE(boot.nextServer, at + FIELD.siaddr);
    if (!boot.file) return;
    if (boot.http && !options.putText(OPTION.vendorClass, HTTP_CLIENT)) this.omitted++;
    // All firmware reads `file`, and not all reads option 67.
    if (!options.putFile(boot.file) && !options.putText(OPTION.bootFile, boot.file)) this.omitted++;
  }

  /** First what the client asks for, in its order (RFC 2132, 9.8), then whatever else fits. */
  private putSettings(reply: Reply): void {
    const asked = reply.request.options;
    const start = asked.start(OPTION.parameterList);
    const count = asked.size(OPTION.parameterList);
    for (let i = 0; i < count; i++) this.putSetting(asked.bytes[start + i]!, reply, true);
    for (const { code } of reply.subnet.options) this.putSetting(code, reply, count === 0);
    this.putSetting(OPTION.hostname, reply, count === 0);
  }

  /** Only an option that is wanted is worth overloading, which not every client understands. */
  private putSetting(code: number, { subnet, holder }: Reply, wanted: boolean): void {
    if (this.tried[code]) return;
    this.tried[code] = 1;
    const value = subnet.values[code];
    let fits = true;
    if (value) fits = this.options.put(code, value, 0, value.length, wanted);
    else if (code === OPTION.hostname && holder.hostname) fits = this.options.putText(code, holder.hostname, wanted);
    if (wanted && !fits) this.omitted++;
  }
}

/** Clients disagree on whether option 57 counts the IP and UDP headers. Counting them is safe with all. */
function maxDatagram({ request, subnet, sender }: Reply): number {
  const accepted = request.options.integer(OPTION.maxSize, 2);
  return Math.max(MIN_DATAGRAM, Math.min(accepted, subnet.mtu, sender.mtu, MAX_DATAGRAM));
}

/** RFC 2131, table 3. */
function writeFields(output: Buffer, at: number, { answer, request, holder }: Reply): void {
  // A client with a wrong address may not hear unicast, so its relay is told to broadcast.
  const flags = answer === "NAK" && request.giaddr !== 0 ? request.flags | BROADCAST_FLAG : request.flags;
  output[at + FIELD.op] = BOOTREPLY;
  output.writeUInt16BE(ETHERNET, at + FIELD.htype);
  output.writeUInt32BE(request.xid, at + FIELD.xid);
  output.writeUInt16BE(flags, at + FIELD.flags);
  if (answer === "ACK") output.writeUInt32BE(request.ciaddr, at + FIELD.ciaddr);
  if (answer !== "NAK" && request.type !== "INFORM") output.writeUInt32BE(holder.address, at + FIELD.yiaddr);
  output.writeUInt32BE(request.giaddr, at + FIELD.giaddr);
  writeMac(output, at + FIELD.chaddr, request.chaddr);
}

/** RFC 2131, 4.1. Where the target has an address, the frame goes back the way it came, which may be a router. */
function address(envelope: Envelope, { answer, request, holder, subnet, sender, broadcast }: Reply): void {
  const { giaddr, ciaddr } = request;
  const needsBroadcast = ciaddr === 0 && ((request.flags & BROADCAST_FLAG) !== 0 || request.type === "INFORM");
  envelope.sourceMac = sender.mac;
  envelope.source = subnet.serverIP;
  envelope.sourcePort = SERVER_PORT;
  envelope.targetPort = giaddr === 0 ? CLIENT_PORT : SERVER_PORT;
  if (giaddr === 0 && (broadcast || needsBroadcast || answer === "NAK")) {
    envelope.targetMac = BROADCAST_MAC;
    envelope.target = BROADCAST_ADDRESS;
  } else {
    envelope.targetMac = giaddr || ciaddr ? request.envelope.sourceMac : request.chaddr;
    envelope.target = giaddr || ciaddr || holder.address;
  }
}
