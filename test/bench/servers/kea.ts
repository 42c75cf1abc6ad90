import { writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { formatAddress, toAddress } from "#ipam/address";
import type { Cluster } from "#sandbox/cluster";
import { scratchFolder } from "#sandbox/isolation";
import type { Node } from "#sandbox/network";
import { mac } from "../../harness/objects.js";
import { macOf } from "../fleet.js";
import { WINDOW } from "../generator.js";
import { type Server, SITE } from "../site.js";

export interface KeaSetup {
  /** Reservations do berth's job. A plain pool answers any MAC, and spares Kea the look-up. */
  reserved: boolean;
  threads: number;
}

/** Which is best depends on the machine, so all are measured. */
export const KEA_SETUPS: KeaSetup[] = [true, false].flatMap((reserved) =>
  [...new Set([1, availableParallelism()])].map((threads) => ({ reserved, threads })),
);

export const describeKea = ({ reserved, threads }: KeaSetup): string =>
  `Kea, ${reserved ? "reservations" : "plain pool"}, ${threads} ${threads === 1 ? "thread" : "threads"}`;

/** Kea where the agent would be: on a veth of the node's bridge. */
export async function startKea(
  cluster: Cluster,
  node: Node,
  machines: number,
  { reserved, threads }: KeaSetup,
): Promise<Server> {
  const host = await cluster.addGuest({ node, mac: mac(0xfffffe), name: "kea" });
  await host.ip(`address add ${SITE.serverIP}/16 dev eth0`);
  const addresses = reserved ? Uint32Array.from({ length: machines }, (_, n) => toAddress(SITE.start) + n) : undefined;
  const folder = scratchFolder("kea");
  const file = join(folder, "kea.json");
  writeFileSync(file, JSON.stringify({ Dhcp4: configuration(threads, addresses) }));
  const kea = host.spawn(["kea-dhcp4", "-c", file], { env: { KEA_PIDFILE_DIR: folder, KEA_LOCKFILE_DIR: "none" } });
  await kea.until(async () => (await host.run("cat", "/proc/net/udp")).includes(":0043 "), { timeoutMs: 120_000 });
  return { pid: kea.pid, addresses, stop: () => host.destroy() };
}

/** Everything that Kea can do without is off: the lease file, logging, DNS updates and other identifiers. */
function configuration(threads: number, addresses: Uint32Array | undefined): object {
  const reservations = Array.from(addresses ?? [], (address, n) => ({
    "hw-address": macOf(n),
    "ip-address": formatAddress(address),
  }));
  return {
    "interfaces-config": { interfaces: ["eth0"], "dhcp-socket-type": "raw" },
    "lease-database": { type: "memfile", persist: false },
    "multi-threading": {
      "enable-multi-threading": threads > 1,
      "thread-pool-size": threads,
      "packet-queue-size": 2 * WINDOW,
    },
    "valid-lifetime": SITE.leaseTime,
    "cache-threshold": 0.25,
    "match-client-id": false,
    "ddns-send-updates": false,
    "host-reservation-identifiers": ["hw-address"],
    "reservations-in-subnet": Boolean(addresses),
    "reservations-out-of-pool": Boolean(addresses),
    subnet4: [
      {
        id: 1,
        subnet: SITE.cidr,
        pools: addresses ? [] : [{ pool: `${SITE.start} - ${SITE.end}` }],
        reservations,
        "option-data": ["routers", "domain-name-servers"].map((name) => ({ name, data: SITE.router })),
      },
    ],
    loggers: [{ name: "kea-dhcp4", severity: "ERROR", output_options: [{ output: "stdout" }] }],
  };
}
