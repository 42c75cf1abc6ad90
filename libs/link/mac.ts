/** The first three bytes of every port's MAC: unicast and locally administered. */
const PORT_PREFIX = Buffer.of(0xbe, 0x27, 0x4d);
/** A temporary port is no agent, so that a node does not mistake a dry run for company. */
const TEMPORARY_PREFIX = Buffer.of(0xbe, 0x27, 0x4e);

/** Whether the six bytes at `offset` are the MAC of a berth port, on this node or another. */
export function isPortMac(bytes: Uint8Array, offset: number): boolean {
  return startsWith(bytes, offset, PORT_PREFIX) || startsWith(bytes, offset, TEMPORARY_PREFIX);
}

/** Likewise, for a serving agent's port only. */
export function isAgentMac(bytes: Uint8Array, offset: number): boolean {
  return startsWith(bytes, offset, PORT_PREFIX);
}

function startsWith(bytes: Uint8Array, offset: number, prefix: Buffer): boolean {
  return bytes[offset] === prefix[0] && bytes[offset + 1] === prefix[1] && bytes[offset + 2] === prefix[2];
}

/** A port's MAC, from the first three bytes of `seed`. */
export function portMac(seed: Buffer, { temporary = false } = {}): string {
  return macText(Buffer.concat([temporary ? TEMPORARY_PREFIX : PORT_PREFIX, seed], 6));
}

export function macText(bytes: Buffer, offset = 0): string {
  return bytes.toString("hex", offset, offset + 6).replace(/..(?!$)/g, "$&:");
}

/** For MACs as the kernel and `macText` write them. */
export function macBytes(mac: string): Buffer {
  return Buffer.from(mac.replaceAll(":", ""), "hex");
}
