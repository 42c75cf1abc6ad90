import { join } from "node:path";
import pMap from "p-map";
import { VirtualMachineNetworkConfig as Claim, IPBlock, IPPool } from "#api/kinds";
import { VirtualMachine, VirtualMachineInstance } from "#kubevirt/kinds";
import { findBinary } from "#sandbox/binaries";
import type { Cluster } from "#sandbox/cluster";
import type { Daemon } from "#sandbox/daemon";
import { eventually } from "#sandbox/eventually";
import { scratchFolder } from "#sandbox/isolation";
import { Process, run } from "#sandbox/process";
import { ROOT } from "../../../scripts/bundle.js";
import { pool } from "../../harness/objects.js";
import { upstreamCrd } from "../../harness/upstream.js";
import { isIdle, residentMiBOf, startController, writesOf } from "../controller.js";
import { CONCURRENCY, claimOf, macOf, nameOf, numbers, PATIENT, realisticVm } from "../fleet.js";
import { type Comparison, median, medianSecondsFor, printComparisons, printFigures, secondsFor } from "../report.js";
import { type Scenario, startCluster } from "../scenario.js";

const FLOOR_WRITES = 2000;
const CHURN_ROUNDS = 12;

/** Many claims at once; a restart; the command line; then memory, with a VM for each claim. */
export const scenario: Scenario = async ({ macs: count, rounds }) => {
  const cluster = await startCluster();
  const { client } = cluster;
  await cluster.apply(pool("lab", { cidr: "10.0.0.0/8", serverIP: "10.0.0.2", router: "10.0.0.1" }));
  await pMap(numbers(count), (n) => client.create(Claim, claimOf(n)), CONCURRENCY);
  const floorRate = await bareStatusWriteRate(cluster, Math.min(count, FLOOR_WRITES));

  const controller = await startController(cluster);
  const allocating = await secondsFor(() => allocated(cluster, controller, count));
  const writes = await writesOf(controller);
  const addresses = (await client.list(Claim)).flatMap(
    ({ status }) => status?.networkConfigs?.[0]?.allocatedIPAddress ?? [],
  );
  if (new Set(addresses).size !== count)
    throw new Error(`${count} claims got ${new Set(addresses).size} distinct addresses`);

  const listings: number[] = [];
  const restarts: number[] = [];
  let restartWrites = 0;
  for (let round = 0; round < rounds; round++) {
    await controller.stop();
    listings.push(await secondsFor(() => client.list(Claim)));
    restarts.push(await secondsFor(() => controller.start().ready()));
    await allocated(cluster, controller, count);
    restartWrites += await writesOf(controller);
  }

  printComparisons({
    [`allocating ${count} claims`]: {
      berth: count / allocating,
      other: floorRate,
      unit: "a second",
      against: "bare status writes",
    },
    "restart until ready": {
      berth: median(restarts),
      other: median(listings),
      unit: "s",
      against: "listing the claims",
    },
    ...(await commands(cluster, count, rounds)),
  });
  const blockBytes = JSON.stringify(await client.list(IPBlock)).length;
  printFigures({
    "writes for each claim": writes / count,
    "writes on restart": restartWrites,
    "bytes of ledger for each address": blockBytes / count,
    "bytes for each claim": JSON.stringify(await cluster.get(Claim, nameOf(0))).length,
    ...(await memory(cluster, controller, count)),
  });
};

async function allocated(cluster: Cluster, controller: Daemon, count: number): Promise<void> {
  await eventually(
    async () => (await cluster.get(IPPool, "lab")).status?.ipv4?.used === count && (await isIdle(controller)),
    PATIENT,
  );
}

/** Writes a status like the controller's to claims of its own, which are then removed. */
async function bareStatusWriteRate({ client }: Cluster, count: number): Promise<number> {
  const claims = await pMap(numbers(count, 2 ** 23), (n) => client.create(Claim, claimOf(n)), CONCURRENCY);
  const status: Claim["status"] = {
    networkConfigs: [
      {
        networkName: "default/lab",
        macAddress: macOf(0),
        interfaceName: "nic-1",
        allocatedIPAddress: "10.0.0.3",
        state: "Allocated",
      },
    ],
    conditions: [
      {
        type: "Allocated",
        status: "True",
        reason: "Allocated",
        message: "",
        lastTransitionTime: "2030-01-01T00:00:00Z",
      },
    ],
  };
  const seconds = await secondsFor(() =>
    pMap(claims, (claim) => client.replace(Claim, { ...claim, status }, { subresource: "status" }), CONCURRENCY),
  );
  await pMap(claims, ({ metadata: { name, namespace } }) => client.delete(Claim, { name, namespace }), CONCURRENCY);
  return count / seconds;
}

async function commands(cluster: Cluster, count: number, rounds: number): Promise<Record<string, Comparison>> {
  const kubeconfig = `--kubeconfig=${cluster.api.kubeconfig}`;
  const kubectl = [
    findBinary("kubectl") as string,
    kubeconfig,
    `--cache-dir=${scratchFolder("kubectl")}`,
    "get",
    "bclaim",
    "-A",
  ];
  await run(kubectl);
  const other = await medianSecondsFor(rounds, () => run(kubectl));
  const berth = async (expected: string, ...args: string[]) => {
    const seconds = await medianSecondsFor(rounds, async () => {
      // With no node, `why` rightly finds a broken link and exits 1.
      const command = new Process([process.execPath, join(ROOT, "dist/berth.js"), kubeconfig, ...args]);
      await command.exited;
      if (!command.output.includes(expected)) throw new Error(`berth ${args.join(" ")} did not print ${expected}`);
    });
    return { berth: seconds, other, unit: "s", against: "kubectl get" };
  };
  return {
    "berth leases": await berth("52:54:00", "leases", "-A"),
    "berth why MAC": await berth(nameOf(count - 1), "why", macOf(count - 1)),
  };
}

async function memory(cluster: Cluster, controller: Daemon, count: number): Promise<Record<string, number>> {
  const { client } = cluster;
  await controller.stop();
  await cluster.apply(upstreamCrd(VirtualMachine), upstreamCrd(VirtualMachineInstance));
  await pMap(numbers(count), (n) => client.create(VirtualMachine, realisticVm(n)), CONCURRENCY);
  await controller.start().ready();
  await allocated(cluster, controller, count);
  const figures = { [`controller MiB, with ${count} VMs`]: await residentMiBOf(controller) };

  const batch = Math.ceil(count / 20);
  for (let round = 0; round < CHURN_ROUNDS; round++) {
    const replace = async (n: number) => {
      await client.delete(VirtualMachine, { namespace: "default", name: nameOf(n) });
      await client.create(VirtualMachine, realisticVm(count + n));
    };
    await pMap(numbers(batch, round * batch), replace, CONCURRENCY);
    await allocated(cluster, controller, count);
    figures[`controller MiB, ${(round + 1) * batch} VMs replaced`] = await residentMiBOf(controller);
  }
  return figures;
}
