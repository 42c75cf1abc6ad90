import pMap from "p-map";
import { VirtualMachineNetworkConfig as Claim, type Nic } from "#api/kinds";
import { MAX_NICS } from "#api/schemas/vmnetcfg";
import { toAddress } from "#ipam/address";
import type { Cluster } from "#sandbox/cluster";
import { eventually } from "#sandbox/eventually";
import type { Node } from "#sandbox/network";
import { pool } from "../../harness/objects.js";
import { CONCURRENCY, macOf, numbers, PATIENT } from "../fleet.js";
import { type Server, SITE } from "../site.js";

/** The agent with its default flags, fed by a real controller. */
export async function startBerth(cluster: Cluster, node: Node, machines: number): Promise<Server> {
  const { cidr, serverIP, router, start, end, leaseTime } = SITE;
  await cluster.apply(pool("lab", { cidr, serverIP, router, dns: [router], leaseTime, pool: { start, end } }));
  const [controller, agent] = await Promise.all([cluster.startController(), cluster.startAgent(node)]);
  const addresses = await allocate(cluster, "site", ["default/lab"], machines);
  return { pid: agent.process.pid, addresses, stop: () => Promise.all([agent.stop(), controller.stop()]) };
}

/** Deals the machines out among the networks, in as few claims as hold them, and gives each one's address. */
export async function allocate(
  { client }: Cluster,
  name: string,
  networks: string[],
  machines: number,
): Promise<Uint32Array> {
  const racks = networks.flatMap((networkName, turn) => {
    const nics = numbers(machines)
      .filter((n) => n % networks.length === turn)
      .map((n) => ({ networkName, macAddress: macOf(n) }));
    return numbers(Math.ceil(nics.length / MAX_NICS)).map((n) => nics.slice(n * MAX_NICS, (n + 1) * MAX_NICS));
  });
  const create = (networkConfigs: Nic[], n: number) =>
    client.create(Claim, {
      metadata: { namespace: "default", name: `${name}-${n}` },
      spec: { vmName: `${name}-${n}`, networkConfigs },
    });
  const claims = await pMap(racks, create, CONCURRENCY);

  const byMac = new Map<string | undefined, number>();
  const collect = async ({ metadata }: Claim) => {
    const nics = (await client.get(Claim, metadata))?.status?.networkConfigs ?? [];
    for (const { macAddress, allocatedIPAddress } of nics) {
      if (!allocatedIPAddress) return false;
      byMac.set(macAddress, toAddress(allocatedIPAddress));
    }
    return nics.length > 0;
  };
  for (const made of claims) await eventually(() => collect(made), PATIENT);
  return Uint32Array.from(numbers(machines), (n) => byMac.get(macOf(n))!);
}
