// The client's side, in text and whole frames. To read replies without allocating, use a Message.
import { formatAddress, toAddress } from "#ipam/address";
import { Envelope, HEADERS } from "./frame.js";
import { formatMac, toMac, writeMac } from "./mac.js";
import { Message } from "./message.js";
import { OptionWriter } from "./option-writer.js";
import {
  BOOTREQUEST,
  BROADCAST_FLAG,
  CLIENT_PORT,
  ETHERNET,
  FIELD,
  MESSAGE_TYPES,
  type MessageType,
  OPTION,
  OVERLOAD_FILE,
  SERVER_PORT,
} from "./protocol.js";

interface Endpoint {
  mac: string;
  address: string;
  port: number;
}

export interface Request {
  type: MessageType;
  /** `chaddr`. */
  mac: string;
  xid: number;
  /** The address that the client has, when it renews, rebinds, releases or informs. */
  ciaddr?: string;
  /** Option 50. */
  requested?: string;
  /** Option 54. */
  serverId?: string;
  /** The relay that it passes through. */
  giaddr?: string;
  /** Asks for a broadcast reply. */
  broadcast?: boolean;
  secs?: number;
  /** Option 55. Default: every option that a pool's own fields set. */
  parameters?: number[];
  /** Option 57. */
  maxSize?: number;
  options?: Record<number, Uint8Array>;
  /** Default: `mac`, and `giaddr` or `ciaddr`. */
  from?: Partial<Endpoint>;
  /** Default: broadcast. */
  to?: Partial<Endpoint>;
}

export interface Reply {
  type: MessageType;
  /** `chaddr`. */
  mac: string;
  xid: number;
  /** `yiaddr`. */
  address: string;
  serverId: string;
  ciaddr: string;
  giaddr: string;
  /** `siaddr`. */
  nextServer: string;
  /** The name in the `file` field; empty if that holds options. */
  file: string;
  /** The broadcast flag. */
  broadcast: boolean;
  /** In the order they came, each joined from its pieces. */
  options: Map<number, Buffer>;
  from: Endpoint;
  to: Endpoint;
  /** Of the DHCP message, without the headers around it. */
  length: number;
}

const NO_ADDRESS = "0.0.0.0";
const MAX_REQUEST = 1472;
const USUAL_PARAMETERS = [
  OPTION.subnetMask,
  OPTION.routes,
  OPTION.router,
  OPTION.dns,
  OPTION.hostname,
  OPTION.domainName,
  OPTION.mtu,
  OPTION.ntp,
  OPTION.domainSearch,
];

const writer = new OptionWriter();
const message = new Message();

/** A whole Ethernet frame. Its message starts at `HEADERS`. */
export function buildRequest(request: Request): Buffer {
  const { mac, ciaddr = NO_ADDRESS, giaddr = NO_ADDRESS, from, to } = request;
  const frame = Buffer.allocUnsafe(HEADERS + MAX_REQUEST);
  writer.begin(frame, HEADERS, MAX_REQUEST);
  frame[HEADERS + FIELD.op] = BOOTREQUEST;
  frame.writeUInt16BE(ETHERNET, HEADERS + FIELD.htype);
  frame[HEADERS + FIELD.hops] = request.giaddr ? 1 : 0;
  frame.writeUInt32BE(request.xid, HEADERS + FIELD.xid);
  frame.writeUInt16BE(request.secs ?? 0, HEADERS + FIELD.secs);
  frame.writeUInt16BE(request.broadcast ? BROADCAST_FLAG : 0, HEADERS + FIELD.flags);
  frame.writeUInt32BE(toAddress(ciaddr), HEADERS + FIELD.ciaddr);
  frame.writeUInt32BE(toAddress(giaddr), HEADERS + FIELD.giaddr);
  writeMac(frame, HEADERS + FIELD.chaddr, toMac(mac));
  putOptions(request);

  const envelope = new Envelope();
  envelope.sourceMac = toMac(from?.mac ?? mac);
  envelope.source = toAddress(from?.address ?? request.giaddr ?? ciaddr);
  envelope.sourcePort = from?.port ?? (request.giaddr ? SERVER_PORT : CLIENT_PORT);
  envelope.targetMac = toMac(to?.mac ?? "ff:ff:ff:ff:ff:ff");
  envelope.target = toAddress(to?.address ?? "255.255.255.255");
  envelope.targetPort = to?.port ?? SERVER_PORT;
  return Buffer.from(frame.subarray(0, envelope.seal(frame, 0, writer.finish())));
}

function putOptions({
  type,
  requested,
  serverId,
  maxSize,
  parameters = USUAL_PARAMETERS,
  options = {},
}: Request): void {
  writer.putInteger(OPTION.messageType, MESSAGE_TYPES.indexOf(type) + 1, 1);
  if (requested) writer.putInteger(OPTION.requestedAddress, toAddress(requested), 4);
  if (serverId) writer.putInteger(OPTION.serverId, toAddress(serverId), 4);
  if (maxSize) writer.putInteger(OPTION.maxSize, maxSize, 2);
  if (parameters.length > 0) writer.put(OPTION.parameterList, Uint8Array.from(parameters), 0, parameters.length);
  for (const [code, value] of Object.entries(options)) {
    if (!writer.put(Number(code), value, 0, value.length)) throw new RangeError(`option ${code} does not fit a frame`);
  }
}

/** The REQUEST that takes up an offer. */
export function accept({ mac, xid, address, serverId, broadcast }: Reply): Request {
  return { type: "REQUEST", mac, xid, requested: address, serverId, broadcast };
}

/** Undefined unless the frame is a DHCP server's reply. */
export function readReply(frame: Buffer, at = 0, length = frame.length - at): Reply | undefined {
  if (message.read(frame, at, length) || !message.isReply) return undefined;
  const { sourceMac, source, sourcePort, targetMac, target, targetPort, start, end } = message.envelope;
  const overloaded = message.options.integer(OPTION.overload, 1) & OVERLOAD_FILE;
  const [file = ""] = overloaded ? [] : frame.toString("latin1", start + FIELD.file, start + FIELD.cookie).split("\0");
  return {
    type: message.type,
    mac: formatMac(message.chaddr),
    xid: message.xid,
    address: formatAddress(message.yiaddr),
    serverId: formatAddress(message.serverId),
    ciaddr: formatAddress(message.ciaddr),
    giaddr: formatAddress(message.giaddr),
    nextServer: formatAddress(frame.readUInt32BE(start + FIELD.siaddr)),
    file,
    broadcast: (message.flags & BROADCAST_FLAG) !== 0,
    options: message.options.toMap(),
    from: { mac: formatMac(sourceMac), address: formatAddress(source), port: sourcePort },
    to: { mac: formatMac(targetMac), address: formatAddress(target), port: targetPort },
    length: end - start,
  };
}
