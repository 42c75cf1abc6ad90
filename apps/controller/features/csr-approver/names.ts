import { isIP, isIPv6, SocketAddress } from "node:net";

/** A name or an address in one spelling, as openssl prints it: `DNS:node-a`, `IP:10.0.0.1`. */
export type AltName = string;

export const dnsName = (text: string): AltName => `DNS:${text.toLowerCase()}`;

export function altName(text: string): AltName {
  if (!isIP(text)) return dnsName(text);
  return `IP:${isIPv6(text) ? new SocketAddress({ address: text, family: "ipv6" }).address : text}`;
}

/** What is on record for the machines of one cluster. */
export interface Records {
  /** What this node may have in a certificate. Undefined while it must be left alone. */
  of(node: string): ReadonlySet<AltName> | undefined;
  /** How to put more on record. */
  remedy(node: string): string;
}
