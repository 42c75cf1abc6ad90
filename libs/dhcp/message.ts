import type { Address } from "#ipam/address";
import { Envelope } from "./frame.js";
import { type Mac, readMac } from "./mac.js";
import { MAX_READABLE, OptionReader } from "./option-reader.js";
import {
  BOOTREPLY,
  BOOTREQUEST,
  ETHERNET,
  FIELD,
  MAGIC_COOKIE,
  MESSAGE_TYPES,
  type MessageType,
  OPTION,
} from "./protocol.js";

export type Unreadable = "Malformed" | "Fragment" | "NotEthernet" | "Bootp" | "UnsupportedType";

/** One DHCP message, in either direction. It is filled again for each frame, so copy what you keep. */
export class Message {
  readonly envelope = new Envelope();
  readonly options = new OptionReader();
  isReply = false;
  type: MessageType = "DISCOVER";
  xid = 0;
  flags = 0;
  ciaddr: Address = 0;
  yiaddr: Address = 0;
  giaddr: Address = 0;
  chaddr: Mac = 0;
  /** Option 50, or 0. */
  requested: Address = 0;
  /** Option 54, or 0. */
  serverId: Address = 0;

  /** Reads the Ethernet frame at `at`, or says why it is no DHCP message. */
  read(frame: Buffer, at: number, length: number): Unreadable | undefined {
    const { envelope, options } = this;
    const fault = envelope.open(frame, at, length);
    if (fault) return fault;
    const { start, end } = envelope;
    if (end - start < FIELD.options || end - start > MAX_READABLE) return "Malformed";
    const op = frame[start + FIELD.op];
    if (op !== BOOTREQUEST && op !== BOOTREPLY) return "Malformed";
    if (frame.readUInt16BE(start + FIELD.htype) !== ETHERNET) return "NotEthernet";
    if (frame.readUInt32BE(start + FIELD.cookie) !== MAGIC_COOKIE) return "Bootp";
    if (!options.read(frame, start, end)) return "Malformed";
    if (!options.has(OPTION.messageType)) return "Bootp";
    const type = MESSAGE_TYPES[options.integer(OPTION.messageType, 1) - 1];
    if (!type) return "UnsupportedType";
    // Reading half an address as none would turn a request to another server into one to us.
    if (options.size(OPTION.requestedAddress) % 4 || options.size(OPTION.serverId) % 4) return "Malformed";

    this.isReply = op === BOOTREPLY;
    this.type = type;
    this.xid = frame.readUInt32BE(start + FIELD.xid);
    this.flags = frame.readUInt16BE(start + FIELD.flags);
    this.ciaddr = frame.readUInt32BE(start + FIELD.ciaddr);
    this.yiaddr = frame.readUInt32BE(start + FIELD.yiaddr);
    this.giaddr = frame.readUInt32BE(start + FIELD.giaddr);
    this.chaddr = readMac(frame, start + FIELD.chaddr);
    this.requested = options.integer(OPTION.requestedAddress, 4);
    this.serverId = options.integer(OPTION.serverId, 4);
    return undefined;
  }
}
