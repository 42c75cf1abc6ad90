/** A MAC as a 48-bit integer, which compares and keys a Map without making a string. */
export type Mac = number;

export const BROADCAST_MAC: Mac = 0xffffffffffff;

/** For six bytes in hex between colons. */
export const toMac = (text: string): Mac => Number(`0x${text.replaceAll(":", "")}`);

export function formatMac(mac: Mac): string {
  return mac
    .toString(16)
    .padStart(12, "0")
    .replace(/..(?!$)/g, "$&:");
}

export const readMac = (bytes: Buffer, at: number): Mac => bytes.readUIntBE(at, 6);

export const writeMac = (bytes: Buffer, at: number, mac: Mac): void => void bytes.writeUIntBE(mac, at, 6);
