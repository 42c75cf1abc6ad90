import { VirtualMachineNetworkConfig } from "#api/kinds";
import { MAX_NICS } from "#api/schemas/vmnetcfg";
import { toAddress } from "#ipam/address";
import type { Cluster } from "#sandbox/cluster";
import { eventually } from "#sandbox/eventually";
import type { Node } from "#sandbox/network";
import { claim, mac, pool } from "../../harness/objects.js";
import { type Server, SITE } from "../site.js";

/** The agent with its default flags, fed by a real controller. */
export async function startBerth(cluster: Cluster, node: Node, machines: number): Promise<Server> {
  const { cidr, serverIP, router, start, end, leaseTime } = SITE;
  const macs = Array.from({ length: machines }, (_, n) => mac(n));
  await cluster.apply(pool("lab", { cidr, serverIP, router, dns: [router], leaseTime, pool: { start, end } }));
  for (let first = 0; first < machines; first += MAX_NICS) {
    await cluster.apply(claim(`rack-${first / MAX_NICS}`, ...macs.slice(first, first + MAX_NICS)));
  }
  const [controller, agent] = await Promise.all([cluster.startController(), cluster.startAgent(node)]);
  const addresses = await eventually(() => allocations(cluster, macs), { timeoutMs: 300_000, intervalMs: 1000 });
  return { pid: agent.process.pid, addresses, stop: () => Promise.all([agent.stop(), controller.stop()]) };
}

async function allocations(cluster: Cluster, macs: string[]): Promise<Uint32Array> {
  const claims = await cluster.client.list(VirtualMachineNetworkConfig);
  const nics = claims.flatMap(({ status }) => status?.networkConfigs ?? []);
  const byMac = new Map(nics.map((nic) => [nic.macAddress, nic.allocatedIPAddress]));
  return Uint32Array.from(macs, (macAddress) => {
    const address = byMac.get(macAddress);
    if (!address) throw new Error(`${macAddress} was allocated no address`);
    return toAddress(address);
  });
}
