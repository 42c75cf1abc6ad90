import pMap from "p-map";
import { K0sWorkerConfig } from "#api/bootstrap-kinds";
import { Cluster, Machine } from "#capi/kinds";
import { Secret } from "#kube/kinds";
import { ApiServer } from "#sandbox/api-server";
import { clientOf } from "#sandbox/client";
import { eventually } from "#sandbox/eventually";
import { addCluster, addMachine, base64 } from "../../harness/bootstrap.js";
import { upstreamCrd } from "../../harness/upstream.js";
import { cpuSecondsOf, isIdle, residentMiBOf, startController, writesOf } from "../controller.js";
import { CONCURRENCY, numbers, PATIENT } from "../fleet.js";
import { printComparisons, printFigures, secondsFor } from "../report.js";
import { type Scenario, startCluster } from "../scenario.js";

const MACS_FOR_A_MACHINE = 20;
const TOKENS = { namespace: "kube-system", fieldSelector: "type=bootstrap.kubernetes.io/token" };

/** Bootstrap data for many Machines at once, from the unpausing of their Cluster. */
export const scenario: Scenario = async ({ macs }) => {
  const count = Math.ceil(macs / MACS_FOR_A_MACHINE);
  const [cluster, api] = await Promise.all([startCluster(), ApiServer.start()]);
  const { client } = cluster;
  const workload = clientOf(api);
  await cluster.apply(upstreamCrd(Cluster, { status: true }), upstreamCrd(Machine, { status: true }));
  await addCluster(client, "lab", api);
  await cluster.patch(Cluster, "lab", { spec: { paused: true } });
  await pMap(numbers(count), (n) => addMachine(client, "lab", `worker-${n}`), CONCURRENCY);

  const controller = await startController(cluster, "--controllers=bootstrap");
  const passes = (least: number) =>
    eventually(async () => (await writesOf(controller)) >= least && (await isIdle(controller)), PATIENT);
  await passes(count);
  const [writesBefore, cpuBefore] = [await writesOf(controller), await cpuSecondsOf(controller)];
  const seconds = await secondsFor(async () => {
    await cluster.patch(Cluster, "lab", { spec: { paused: false } });
    await passes(writesBefore + 2 * count);
  });
  const figures = {
    "management writes for each Machine": ((await writesOf(controller)) - writesBefore) / count,
    "controller CPU ms for each Machine": (((await cpuSecondsOf(controller)) - cpuBefore) * 1000) / count,
    "controller MiB": await residentMiBOf(controller),
  };
  const readyConfigs = async () => (await client.list(K0sWorkerConfig)).filter(({ status }) => status?.ready);
  // A write that was refused counts above, and is tried again.
  await eventually(async () => (await readyConfigs()).length === count);
  await controller.stop();

  const configs = await readyConfigs();
  const tokens = await workload.list(Secret, TOKENS);
  if (configs.length !== count || tokens.length !== count)
    throw new Error(`${count} Machines got ${configs.length} Secrets and ${tokens.length} tokens`);

  const { data } = await cluster.get(Secret, "worker-0-config");
  const bareWrites = async (config: (typeof configs)[number], n: number) => {
    const name = `bare-${n}`;
    await client.create(Secret, { metadata: { namespace: "default", name }, data });
    await workload.create(Secret, {
      metadata: { namespace: "kube-system", name },
      data: { ...tokens[0]?.data, "token-id": base64(name) },
    });
    const status = { ...config.status, tokenExpires: "2000-01-01T00:00:00Z" };
    await client.replace(K0sWorkerConfig, { ...config, status }, { subresource: "status" });
  };
  const floor = await secondsFor(() => pMap(configs, bareWrites, CONCURRENCY));
  printComparisons({
    [`bootstrap data for ${count} Machines`]: {
      berth: seconds,
      other: floor,
      unit: "s",
      against: "the same bare writes",
    },
  });
  printFigures(figures);
};
