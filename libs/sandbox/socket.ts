import { closeSync, openSync } from "node:fs";
import koffi from "koffi";
import { findLink } from "#link/links";
import { type Handlers, PacketSocket } from "#link/socket";
import type { Host } from "./host.js";

const CLONE_NEWNET = 0x40000000;
const setns = koffi.load(null).func("int setns(int, int)");

/**
 * A packet socket in this process, on another machine's interface: a socket stays in the network namespace where it
 * was made. Open it again after taking that interface down.
 */
export function openSocketOn(host: Host, device: string, handlers: Handlers): PacketSocket {
  const home = openSync("/proc/thread-self/ns/net", "r");
  const away = openSync(`/proc/${host.netns}/ns/net`, "r");
  try {
    enter(away);
    const link = findLink(device);
    if (!link) throw new Error(`${host.name} has no interface ${device}`);
    return new PacketSocket(link.index, handlers);
  } finally {
    enter(home);
    closeSync(away);
    closeSync(home);
  }
}

function enter(namespace: number): void {
  if (setns(namespace, CLONE_NEWNET) !== 0) throw new Error(`setns failed with errno ${koffi.errno()}`);
}
