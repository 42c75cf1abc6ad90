import { getSystemErrorName } from "node:util";
import koffi from "koffi";

// The process's own symbols, so that glibc and musl need no telling apart. Constants and struct layouts in this
// library are those of 64-bit little-endian Linux, which x64 and arm64 share.
const self = koffi.load(null);

type Call<Args extends unknown[]> = (...args: Args) => number;

const socket: Call<[family: number, type: number, protocol: number]> = self.func("int socket(int, int, int)");
export const close: Call<[fd: number]> = self.func("int close(int)");
export const bind: Call<[fd: number, address: Buffer, length: number]> = self.func("int bind(int, void *, uint32_t)");
export const setsockopt: Call<[fd: number, level: number, name: number, value: ArrayBufferView, length: number]> =
  self.func("int setsockopt(int, int, int, void *, uint32_t)");
export const getsockopt: Call<[fd: number, level: number, name: number, value: ArrayBufferView, length: Uint32Array]> =
  self.func("int getsockopt(int, int, int, void *, void *)");
export const send: Call<[fd: number, bytes: Buffer, length: number, flags: number]> = self.func(
  "long send(int, void *, size_t, int)",
);
export const recv: Call<[fd: number, bytes: Buffer, length: number, flags: number]> = self.func(
  "long recv(int, void *, size_t, int)",
);
export const sendmmsg: Call<[fd: number, headers: Buffer, count: number, flags: number]> = self.func(
  "int sendmmsg(int, void *, uint32_t, int)",
);
export const recvmmsg: Call<[fd: number, headers: Buffer, count: number, flags: number, timeout: null]> = self.func(
  "int recvmmsg(int, void *, uint32_t, int, void *)",
);

/** `process.exit` would first wait for a name lookup that hangs. */
export const exitNow: (code: number) => void = self.func("void _exit(int)");

export const AF_UNIX = 1;
export const AF_NETLINK = 16;
export const AF_PACKET = 17;
const SOCK_RAW = 3;
const SOCK_NONBLOCK = 0x800;
const SOCK_CLOEXEC = 0x80000;

/** A call that the kernel refused. `code` is the errno's name, such as EPERM. */
export class SystemError extends Error {
  readonly code: string;

  constructor(call: string, errno = koffi.errno()) {
    const code = getSystemErrorName(-errno);
    super(`${call}: ${code}`);
    this.code = code;
  }
}

export function hasCode(error: unknown, ...codes: string[]): boolean {
  return error instanceof SystemError && codes.includes(error.code);
}

/** Why the last call failed, as one of `os.constants.errno`. */
export const lastErrno = (): number => koffi.errno();

export function check(call: string, result: number): number {
  if (result < 0) throw new SystemError(call);
  return result;
}

/** Opens a non-blocking socket, and closes it again if `prepare` throws. */
export function openSocket(family: number, prepare?: (fd: number) => void): number {
  const fd = check("socket", socket(family, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  try {
    prepare?.(fd);
    return fd;
  } catch (error) {
    close(fd);
    throw error;
  }
}

/** Where a buffer's bytes are, to put in a struct. The caller keeps the buffer alive. */
export const addressOf = (buffer: Buffer): bigint => koffi.address(buffer);
