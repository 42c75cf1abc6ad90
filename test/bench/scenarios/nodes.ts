import { setTimeout as sleep } from "node:timers/promises";
import pMap from "p-map";
import { IPPool, NodeState } from "#api/kinds";
import { AGENT_LEASE_LABEL, AGENT_LEASE_SECONDS, agentLeaseRef } from "#api/names";
import { findCondition } from "#kube/conditions";
import { Lease, microTime, Node } from "#kube/kinds";
import { eventually } from "#sandbox/eventually";
import { BERTH_NAMESPACE } from "#sandbox/identities";
import { pool } from "../../harness/objects.js";
import { cpuSecondsOf, isIdle, residentMiBOf, startController, writesOf } from "../controller.js";
import { CONCURRENCY, numbers, PATIENT } from "../fleet.js";
import { printComparisons, printFigures, secondsFor } from "../report.js";
import { type Scenario, startCluster } from "../scenario.js";

const POOLS = 10;

/** The controller against a node for every ten MACs. Their agents are simulated: each reports its ports and renews its Lease. */
export const scenario: Scenario = async ({ macs, seconds }) => {
  const cluster = await startCluster();
  const { client } = cluster;
  const names = numbers(Math.max(Math.ceil(macs / 10), 3)).map((n) => `node-${n}`);
  const poolOf = (n: number, dns: string) =>
    pool(
      `vlan-${n}`,
      { cidr: `10.${n}.0.0/16`, serverIP: `10.${n}.0.2`, router: `10.${n}.0.1`, dns: [dns] },
      { vlan: n },
    );
  const vlans = numbers(POOLS, 1);
  const renew = (name: string, holderIdentity = name) =>
    client.apply(Lease, {
      metadata: { ...agentLeaseRef(name, BERTH_NAMESPACE), labels: { [AGENT_LEASE_LABEL]: "true" } },
      spec: { holderIdentity, leaseDurationSeconds: 3600, renewTime: microTime(Date.now()) },
    });
  await pMap(
    names,
    (name, n) =>
      client.create(Node, { metadata: { name, labels: { "topology.kubernetes.io/zone": `zone-${n % 3}` } } }),
    CONCURRENCY,
  );
  await pMap(names, (name) => renew(name), CONCURRENCY);
  await cluster.apply(...vlans.map((n) => poolOf(n, "10.0.0.53")));

  const controller = await startController(cluster);
  const settled = (holds: () => Promise<boolean>) =>
    eventually(async () => (await isIdle(controller)) && (await holds()), PATIENT);
  const allAreTold = (dns: string) =>
    settled(
      async () =>
        (await client.list(NodeState)).filter(
          ({ spec }) => spec.pools?.length === POOLS && spec.pools[0]?.dns?.[0] === dns,
        ).length === names.length,
    );
  await allAreTold("10.0.0.53");

  const status = { segments: vlans.map((vlan) => ({ interface: "br0", vlan, ready: true })) };
  const cpuBeforeJoining = await cpuSecondsOf(controller);
  const floor = await secondsFor(() =>
    pMap(names, (name) => client.patch(NodeState, { name }, { status }, { subresource: "status" }), CONCURRENCY),
  );
  await settled(async () =>
    (await client.list(IPPool)).every((object) => findCondition(object, "Served")?.reason === "Served"),
  );
  const joiningCpu = (await cpuSecondsOf(controller)) - cpuBeforeJoining;

  await cluster.apply(poolOf(1, "10.0.0.54"));
  const editing = await secondsFor(() => allAreTold("10.0.0.54"));

  const speakers = async () => (await cluster.get(IPPool, "vlan-1")).status?.speakers ?? [];
  const [leaving = ""] = await speakers();
  const writesBefore = await writesOf(controller);
  await renew(leaving, "");
  const replacing = await secondsFor(() =>
    eventually(async () => !(await speakers()).includes(leaving), { intervalMs: 5 }),
  );
  await settled(async () =>
    (await client.list(IPPool)).every((object) => findCondition(object, "Served")?.reason === "PartlyServed"),
  );
  const replacingWrites = (await writesOf(controller)) - writesBefore;

  const staying = names.filter((name) => name !== leaving);
  const gapMs = (AGENT_LEASE_SECONDS * 1000) / 3 / staying.length;
  const [cpuAtRest, writesAtRest] = await Promise.all([cpuSecondsOf(controller), writesOf(controller)]);
  const resting = await secondsFor(() =>
    Promise.all(
      numbers((seconds * 1000) / gapMs).map((n) =>
        sleep(n * gapMs).then(() => renew(staying[n % staying.length] ?? "")),
      ),
    ),
  );

  printComparisons({
    [`a pool edit reaching ${names.length} nodes`]: {
      berth: editing,
      other: floor,
      unit: "s",
      against: "a bare write to each",
    },
  });
  printFigures({
    "controller CPU ms for each node that joins": (joiningCpu * 1000) / names.length,
    "ms to replace a speaker that stops": replacing * 1000,
    "writes for that": replacingWrites,
    "controller % of a core at rest": (((await cpuSecondsOf(controller)) - cpuAtRest) / resting) * 100,
    "writes at rest": (await writesOf(controller)) - writesAtRest,
    "controller MiB": await residentMiBOf(controller),
    [`bytes for each NodeState, with ${POOLS} pools`]: JSON.stringify(
      await cluster.get(NodeState, staying.at(-1) ?? ""),
    ).length,
  });
};
