import options, { type Definition } from "dhcp/lib/options.js";

export type { Definition };

const FLAG = { type: "UInt8", enum: { 0: "Disabled", 1: "Enabled" } } as const;

/** Where the package's type differs from RFC 2132's, and codes in common use that it lacks. */
const CORRECTIONS: Record<number, Partial<Definition>> = {
  20: FLAG,
  34: FLAG,
  36: FLAG,
  39: FLAG,
  45: { type: "IPs" },
  68: { type: "IPs" },
  82: { name: "Relay Agent Information", type: "UInt8s" },
  100: { name: "POSIX Time Zone", type: "ASCII", config: "posixTimezone" },
  101: { name: "Time Zone Name", type: "ASCII", config: "timezone" },
  108: { name: "IPv6-Only Preferred", type: "UInt32", config: "v6OnlyPreferred" },
  114: { name: "Captive Portal", type: "ASCII", config: "captivePortal" },
  138: { name: "CAPWAP Access Controllers", type: "IPs", config: "capwapAcV4" },
  150: { name: "TFTP Server Address", type: "IPs", config: "tftpServerAddress" },
};

/** ISC dhcpd's, Kea's and dnsmasq's names, where they are not one of the package's in other punctuation. */
const OTHER_NAMES: Record<number, string> = {
  5: "ien116-name-servers",
  13: "boot-size",
  14: "merit-dump",
  18: "extensions-path",
  22: "max-dgram-reassembly",
  23: "default-ip-ttl default-ttl",
  26: "mtu",
  27: "all-subnets-local",
  36: "ieee802-3-encapsulation",
  37: "default-tcp-ttl",
  43: "vendor-encapsulated-options",
  44: "netbios-name-servers netbios-ns",
  45: "netbios-dd-server netbios-dd",
  46: "netbios-node-type",
  47: "netbios-scope",
  48: "font-servers",
  51: "dhcp-lease-time",
  54: "dhcp-server-identifier",
  58: "dhcp-renewal-time",
  59: "dhcp-rebinding-time",
  64: "nisplus-domain-name",
  70: "pop-server",
  76: "streettalk-directory-assistance-server",
  100: "pcode",
  101: "tcode tzdb-timezone",
  114: "v4-captive-portal",
  116: "auto-config",
  119: "domain-search",
  121: "classless-static-route rfc3442-classless-static-routes",
  249: "ms-classless-static-routes",
};

/** Case, punctuation and a plural do not tell two options apart. */
const fold = (name: string) => name.toLowerCase().replace(/[^a-z0-9+]|s$/g, "");

const definitions = new Map<number, Definition>();
const codes = new Map<string, number>();
for (let code = 254; code > 0; code--) {
  const definition = { ...options.opts[code], ...CORRECTIONS[code] };
  const { name, type, config, attr } = definition;
  if (!name || !type) continue;
  definitions.set(code, { ...definition, name, type });
  for (const alias of [name, config, attr, ...(OTHER_NAMES[code]?.split(" ") ?? [])]) {
    if (alias) codes.set(fold(alias), code);
  }
}

export const definitionOf = (code: number): Definition | undefined => definitions.get(code);

export const codeNamed = (name: string): number | undefined => codes.get(fold(name.trim()));
