import { AF_NETLINK, check, close, openSocket, recv, send, SystemError } from "./libc.js";

const HEADER = 16;
const NLMSG_ERROR = 2;
const NLMSG_DONE = 3;
const NLM_F_REQUEST = 0x1;
const NLM_F_ACK = 0x4;
const NLM_F_DUMP_INTR = 0x10;
const NLM_F_DUMP = 0x300;
export const NLM_F_EXCL = 0x200;
export const NLM_F_CREATE = 0x400;
const NLA_TYPE_MASK = 0x3fff;
const DUMP_TRIES = 20;

const received = Buffer.alloc(64 * 1024);
const align = (length: number): number => (length + 3) & ~3;

export const u8 = (value: number): Buffer => Buffer.of(value);
export const u16 = (...values: number[]): Buffer => Buffer.from(Uint16Array.from(values).buffer);
export const u32 = (...values: number[]): Buffer => Buffer.from(Uint32Array.from(values).buffer);
export const text = (value: string): Buffer => Buffer.from(`${value}\0`);
export const readText = (value: Buffer | undefined): string | undefined => value?.toString().replace(/\0$/, "");

/** One attribute. Its parts are a value, or other attributes. */
export function attribute(type: number, ...parts: Buffer[]): Buffer {
  const length = parts.reduce((sum, part) => sum + part.length, 4);
  return Buffer.concat([u16(length, type), ...parts], align(length));
}

export function readAttributes(bytes: Buffer | undefined, start = 0): Map<number, Buffer> {
  const attributes = new Map<number, Buffer>();
  for (let at = start; bytes && at + 4 <= bytes.length; ) {
    const length = Math.max(bytes.readUInt16LE(at), 4);
    attributes.set(bytes.readUInt16LE(at + 2) & NLA_TYPE_MASK, bytes.subarray(at + 4, at + length));
    at += align(length);
  }
  return attributes;
}

/** Sends one rtnetlink request and returns the bodies of its answers. Throws a SystemError if it is refused. */
export function request(type: number, flags: number, ...parts: Buffer[]): Buffer[] {
  return exchange(type, flags | NLM_F_ACK, parts).bodies;
}

/** Lists a table, again if it changed meanwhile, since entries may then have been skipped. */
export function dump(type: number, ...parts: Buffer[]): Buffer[] {
  for (let tries = 1; ; tries++) {
    const { bodies, interrupted } = exchange(type, NLM_F_DUMP, parts);
    if (!interrupted || tries === DUMP_TRIES) return bodies;
  }
}

/** The kernel does the work inside send and recv, so there is never anything to wait for. */
function exchange(type: number, flags: number, parts: Buffer[]): { bodies: Buffer[]; interrupted: boolean } {
  const message = Buffer.concat([u32(0), u16(type, flags | NLM_F_REQUEST), u32(0, 0), ...parts]);
  message.writeUInt32LE(message.length);
  const bodies: Buffer[] = [];
  let interrupted = false;
  const fd = openSocket(AF_NETLINK);
  try {
    check("netlink send", send(fd, message, message.length, 0));
    for (;;) {
      const length = check("netlink recv", recv(fd, received, received.length, 0));
      const bytes = Buffer.from(received.subarray(0, length));
      for (let at = 0; at < length; at += align(bytes.readUInt32LE(at))) {
        const answer = bytes.readUInt16LE(at + 4);
        const body = bytes.subarray(at + HEADER, at + bytes.readUInt32LE(at));
        interrupted ||= (bytes.readUInt16LE(at + 6) & NLM_F_DUMP_INTR) !== 0;
        if (answer === NLMSG_ERROR || answer === NLMSG_DONE) {
          if (body.readInt32LE() < 0) throw new SystemError("netlink", -body.readInt32LE());
          return { bodies, interrupted };
        }
        bodies.push(body);
      }
    }
  } finally {
    close(fd);
  }
}
