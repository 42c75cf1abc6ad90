import { watch } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { IPBlock, type IPv4Config } from "#api/kinds";
import { NETWORK_LABEL, networkLabel } from "#api/names";
import { formatAddress, toAddress } from "#ipam/address";
import type { Cluster } from "#sandbox/cluster";
import { eventually } from "#sandbox/eventually";
import { mac, pool } from "../../harness/objects.js";
import { numbers } from "../fleet.js";
import { Generator } from "../generator.js";
import { cpuSeconds, measureOnce, microsecondsEach, peakMiB, residentMiB } from "../measure.js";
import { median, printComparisons, printFigures, secondsFor } from "../report.js";
import { type Scenario, startCluster } from "../scenario.js";
import { allocate } from "../servers/berth.js";

const CHURN_ROUNDS = 3;
const UPDATES_PER_SECOND = 10;

type Site = Awaited<ReturnType<typeof startSite>>;

/** Three agents, each on a bridge of its own: a plain one, one with ten times the MACs, and one with many pools. */
export const scenario: Scenario = async ({ macs, rounds, seconds }) => {
  const cluster = await startCluster();
  const controller = await cluster.startController();
  const pools = Math.ceil(macs / 50);
  const manyPools = numbers(pools).map((n) => subnet(toAddress("172.16.0.0") + n * 256, 24));
  const sites = [
    await startSite(cluster, seconds, "plain", macs, [subnet(toAddress("10.0.0.0"), 12)]),
    await startSite(cluster, seconds, "large", macs * 10, [subnet(toAddress("10.16.0.0"), 12)]),
    await startSite(cluster, seconds, "divided", macs, manyPools),
  ];
  await controller.stop();

  // In turns, so that a change in the machine's speed falls on all alike.
  for (let round = 0; round < rounds; round++) {
    for (const { pid, generator, costs } of sites) {
      costs.push(microsecondsEach(await measureOnce(pid, () => generator.run(seconds / 2))));
    }
  }
  for (const { pid, figures } of sites) figures["MiB after load"] = residentMiB(pid);
  for (const site of sites) await churn(cluster, site, seconds * UPDATES_PER_SECOND);

  // By default a minute, which takes in Lease renewals, probes and the restart of each watch.
  const before = sites.map(({ pid }) => cpuSeconds(pid));
  const resting = await secondsFor(() => sleep(seconds * rounds * 4000));
  for (const [n, { pid, title, figures }] of sites.entries()) {
    figures["% of a core at rest"] = ((cpuSeconds(pid) - before[n]!) / resting) * 100;
    console.log(`\n${title}`);
    printFigures({ ...figures, "MiB at rest": residentMiB(pid), "MiB at the peak": peakMiB(pid) });
  }

  const [plain, ...others] = sites as [Site, ...Site[]];
  const beside = { other: median(plain.costs), unit: "CPU µs an exchange", against: plain.title };
  printComparisons(Object.fromEntries(others.map(({ title, costs }) => [title, { berth: median(costs), ...beside }])));
};

function subnet(base: number, prefix: number): Partial<IPv4Config> {
  const router = formatAddress(base + 1);
  return { cidr: `${formatAddress(base)}/${prefix}`, router, dns: [router], serverIP: formatAddress(base + 2) };
}

/** The agent starts last, so that its peak includes listing the whole ledger. */
async function startSite(
  cluster: Cluster,
  seconds: number,
  name: string,
  machines: number,
  configs: Partial<IPv4Config>[],
) {
  const node = await cluster.addNode(name, { site: name });
  const guest = await cluster.addGuest({ node, mac: mac(0xffffff), name: `${name}-guest` });
  await node.cutUplink();
  const pools = configs.map((config, n) =>
    pool(`${name}-${n}`, config, { nodeSelector: { matchLabels: { site: name } } }),
  );
  await cluster.apply(...pools);
  const networks = pools.map(({ spec }) => spec.networkName);
  const addresses = await allocate(cluster, name, networks, machines);

  const { pid } = (await cluster.startAgent(node)).process;
  const generator = new Generator(guest, machines, addresses);
  await generator.warmUp(seconds);
  return {
    title: `${machines} MACs in ${pools.length} ${pools.length === 1 ? "pool" : "pools"}`,
    pid,
    generator,
    network: networks[0]!,
    blockFolder: join(cluster.stateDir(node), "blocks"),
    costs: [] as number[],
    figures: {} as Record<string, number>,
  };
}

/** Changes one entry at a time, and waits until the agent has saved it. */
async function churn({ client }: Cluster, { pid, network, blockFolder, figures }: Site, updates: number) {
  const blocks = await client.list(IPBlock, { labelSelector: `${NETWORK_LABEL}=${networkLabel(network)}` });
  let saved = 0;
  const watcher = watch(blockFolder, (_, file) => {
    if (file?.endsWith(".json")) saved++;
  });
  const before = cpuSeconds(pid);
  let made = 0;
  for (let round = 0; round < CHURN_ROUNDS; round++) {
    for (const _ of numbers(updates)) {
      const { metadata, spec } = blocks[made++ % blocks.length]!;
      const address = Object.keys(spec.entries).at(-1)!;
      await client.patch(IPBlock, metadata, { spec: { entries: { [address]: { hostname: `renamed-${made}` } } } });
      await eventually(() => saved >= made, { timeoutMs: 30_000, intervalMs: 2 });
    }
    figures[`MiB after ${made} ledger updates`] = residentMiB(pid);
  }
  watcher.close();
  figures["CPU ms for a ledger update"] = ((cpuSeconds(pid) - before) * 1000) / made;
  figures["files saved for a ledger update"] = saved / made;
}
