// A port is named "berth", two characters for its owner and seven for its segment. The end of a veth that is in the
// bridge adds a "b", which makes the 15 characters that the kernel allows.
import { createHash, randomBytes } from "node:crypto";
import { portMac } from "./mac.js";

export interface Identity {
  name: string;
  mac: string;
}

const PORT = /^berth[0-9a-z-]{9}$/;
const BRIDGE_END = /^berth[0-9a-z-]{9}b$/;
const TEMPORARY = "berth-t";

const hash = (...parts: unknown[]): Buffer => createHash("sha256").update(JSON.stringify(parts)).digest();
const digits = (seed: Buffer, count: number): string =>
  seed.readUIntBE(8, 6).toString(36).padStart(count, "0").slice(-count);
const ownerPrefix = (node: string): string => `berth${digits(hash(node), 2)}`;

/** The same at every start, so that a port is adopted and guests' ARP caches stay right. */
export function portIdentity(node: string, hostInterface: string, vlan: number | undefined): Identity {
  const seed = hash(node, hostInterface, vlan ?? 0);
  return { name: ownerPrefix(node) + digits(seed, 7), mac: portMac(seed) };
}

export function temporaryIdentity(): Identity {
  const seed = randomBytes(16);
  return { name: TEMPORARY + digits(seed, 7), mac: portMac(seed, { temporary: true }) };
}

export const bridgeEndName = (port: string): string => `${port}b`;
export const isBridgeEndName = (name: string): boolean => BRIDGE_END.test(name);
export const isPortOf = (node: string, name: string): boolean => PORT.test(name) && name.startsWith(ownerPrefix(node));
export const isTemporaryPort = (name: string): boolean => PORT.test(name) && name.startsWith(TEMPORARY);
