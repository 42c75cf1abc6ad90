/** The first three bytes of every port's MAC: unicast and locally administered. */
const PORT_PREFIX = Buffer.of(0xbe, 0x27, 0x4d);

/** Whether the six bytes at `offset` are the MAC of a berth port, on this node or another. */
export function isPortMac(bytes: Uint8Array, offset: number): boolean {
  return (
    bytes[offset] === PORT_PREFIX[0] && bytes[offset + 1] === PORT_PREFIX[1] && bytes[offset + 2] === PORT_PREFIX[2]
  );
}

/** A port's MAC, from the first three bytes of `seed`. */
export function portMac(seed: Buffer): string {
  return macText(Buffer.concat([PORT_PREFIX, seed], 6));
}

export function macText(bytes: Buffer, offset = 0): string {
  return bytes.toString("hex", offset, offset + 6).replace(/..(?!$)/g, "$&:");
}

/** For MACs as the kernel and `macText` write them. */
export function macBytes(mac: string): Buffer {
  return Buffer.from(mac.replaceAll(":", ""), "hex");
}
