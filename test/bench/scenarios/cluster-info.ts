import pMap from "p-map";
import { ClusterInfo, type ClusterStatus, clusterInfoRef } from "#fleet/kinds";
import { Node } from "#kube/kinds";
import { eventually } from "#sandbox/eventually";
import { startHub } from "../../harness/hub.js";
import { cpuSecondsOf, residentMiBOf, startController } from "../controller.js";
import { CONCURRENCY, numbers, PATIENT } from "../fleet.js";
import { printComparisons, printFigures, secondsFor } from "../report.js";
import { type Scenario, startCluster } from "../scenario.js";

const MACS_FOR_A_NODE = 10;
const NAME = "bench";

/** A cluster with a node for every ten MACs reports to a hub. Then all its nodes send a heartbeat, and all fail. */
export const scenario: Scenario = async ({ macs }) => {
  const [cluster, hub] = await Promise.all([startCluster(), startHub(NAME, { audit: true })]);
  const { client } = cluster;
  const nodes = numbers(Math.ceil(macs / MACS_FOR_A_NODE)).map((n) => ({
    metadata: {
      name: `worker-${n}.rack-${n >> 5}.example.com`,
      labels: { "node-role.kubernetes.io/worker": "", "topology.kubernetes.io/zone": `zone-${n % 3}` },
    },
    status: { capacity: { cpu: "16", memory: "65842108Ki" }, conditions: [{ type: "Ready", status: "True" }] },
  }));
  await pMap(nodes, (node) => client.create(Node, node), CONCURRENCY);
  const setReady = (status: string) => {
    const conditions = [{ type: "Ready", status, lastHeartbeatTime: new Date().toISOString() }];
    const patch = { status: { conditions } };
    return pMap(nodes, ({ metadata }) => client.patch(Node, metadata, patch, { subresource: "status" }), CONCURRENCY);
  };
  const info = () => hub.client.get(ClusterInfo, clusterInfoRef(NAME));
  const until = (holds: (status: ClusterStatus) => boolean) =>
    eventually(async () => holds((await info())?.status ?? {}), PATIENT);
  const hubWrites = () =>
    hub.api
      .requests()
      .filter(
        ({ verb, user, objectRef }) =>
          verb === "patch" && user.username === hub.user && objectRef?.resource === "clusterinfos",
      ).length;

  const controller = await startController(
    cluster,
    "--controllers=cluster-info",
    `--cluster-name=${NAME}`,
    `--hub-kubeconfig=${hub.api.writeKubeconfig({ token: hub.token })}`,
  );
  await until(({ nodeList }) => nodeList?.length === nodes.length);
  const [atFirst, version] = [hubWrites(), (await info())?.metadata.resourceVersion];
  const floor = await secondsFor(() => setReady("True"));
  if ((await info())?.metadata.resourceVersion !== version) throw new Error("heartbeats were written to the hub");

  const cpuBefore = await cpuSecondsOf(controller);
  const seconds = await secondsFor(async () => {
    await setReady("False");
    await until(({ readyNodeCount }) => readyNodeCount === 0);
  });
  printComparisons({
    [`${nodes.length} nodes fail, and the hub shows it`]: {
      berth: seconds,
      other: floor,
      unit: "s",
      against: "the same writes to the nodes",
    },
  });
  printFigures({
    "writes to the hub": hubWrites() - atFirst,
    "controller CPU ms for each node": (((await cpuSecondsOf(controller)) - cpuBefore) * 1000) / nodes.length,
    "ClusterInfo bytes for each node": JSON.stringify(await info()).length / nodes.length,
    "controller MiB": await residentMiBOf(controller),
  });
};
