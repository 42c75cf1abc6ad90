// A process shows that it is using a temporary port by binding an abstract Unix socket of the same name. Those belong
// to the network namespace, as the port does, and the kernel frees them however the process ends.
import { AF_UNIX, bind, check, close, hasCode, openSocket } from "./libc.js";

/** Holds the name until the function returned is called, once. */
export function hold(name: string): () => void {
  const address = Buffer.from(`\0\0\0${name}`);
  address.writeUInt16LE(AF_UNIX);
  const fd = openSocket(AF_UNIX, (fd) => check("bind", bind(fd, address, address.length)));
  return () => void close(fd);
}

export function isHeld(name: string): boolean {
  try {
    hold(name)();
    return false;
  } catch (error) {
    if (hasCode(error, "EADDRINUSE")) return true;
    throw error;
  }
}
