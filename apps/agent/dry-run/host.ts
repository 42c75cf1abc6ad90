import { existsSync, readFileSync } from "node:fs";

const CAPABILITY_BITS = { NET_ADMIN: 12n, NET_RAW: 13n };
const BRIDGE_NETFILTER = "/proc/sys/net/bridge/bridge-nf-call-iptables";

/** Whether this process has each capability that an agent needs. */
export function readCapabilities(): Record<string, boolean> {
  const effective = BigInt(`0x${/^CapEff:\s*(\w+)/m.exec(readFileSync("/proc/self/status", "utf8"))?.[1] ?? 0}`);
  return Object.fromEntries(
    Object.entries(CAPABILITY_BITS).map(([name, bit]) => [name, ((effective >> bit) & 1n) === 1n]),
  );
}

/** Whether br_netfilter sends bridged IPv4 frames through the host's FORWARD rules. */
export function bridgesAreFiltered(): boolean {
  return existsSync(BRIDGE_NETFILTER) && readFileSync(BRIDGE_NETFILTER, "utf8").trim() === "1";
}
