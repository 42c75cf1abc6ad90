/** An IPv4 address as an unsigned 32-bit integer. */
export type Address = number;

/** Dotted quad to integer, for text that the API server has already validated. */
export function toAddress(text: string): Address {
  let address = 0;
  let octet = 0;
  for (let i = 0; i < text.length; i++) {
    const code = text.charCodeAt(i);
    if (code === 0x2e) {
      address = address * 256 + octet;
      octet = 0;
    } else {
      octet = octet * 10 + code - 0x30;
    }
  }
  return address * 256 + octet;
}

export function formatAddress(address: Address): string {
  return `${address >>> 24}.${(address >>> 16) & 255}.${(address >>> 8) & 255}.${address & 255}`;
}

/** The first address of the aligned /24 that holds `address`. */
export function blockOf(address: Address): Address {
  return address - (address % BLOCK_SIZE);
}

export const BLOCK_SIZE = 256;
