import type { IPPool } from "#api/kinds";
import type { ClusterStatus } from "#fleet/kinds";
import { faultsOf } from "#ipam/faults";
import type { Node } from "#kube/kinds";
import { keyOf, pickKeys } from "#kube/object";
import { isReady, readinessOf } from "#sites/kinds";

// With the spec and the other fields, these stay under the 1.5 MiB that etcd takes.
const NODE_BYTES = 1 << 20;
const POOL_BYTES = 128 << 10;

const LABELS = new Set([
  "kubernetes.io/role",
  "failure-domain.beta.kubernetes.io/zone",
  "failure-domain.beta.kubernetes.io/region",
  "topology.kubernetes.io/zone",
  "topology.kubernetes.io/region",
  "beta.kubernetes.io/instance-type",
  "node.kubernetes.io/instance-type",
]);

const byName = (a: { name: string }, b: { name: string }) => (a.name < b.name ? -1 : 1);

function asManyAsFit<T>(items: T[], bytes: number): T[] {
  let left = bytes;
  return items.filter((item) => left >= 0 && (left -= JSON.stringify(item).length + 1) >= 0);
}

const entryOf = (node: Node) => ({
  name: node.metadata.name,
  capacity: node.status?.capacity as Record<string, string> | undefined,
  labels: pickKeys(node.metadata.labels, (key) => LABELS.has(key) || key.startsWith("node-role.kubernetes.io/")),
  conditions: [{ type: "Ready", status: readinessOf(node) }],
});

export const nodeFields = (nodes: Node[]): ClusterStatus => ({
  nodeCount: nodes.length,
  readyNodeCount: nodes.filter(isReady).length,
  nodeList: asManyAsFit(nodes.map(entryOf).sort(byName), NODE_BYTES),
});

export function poolFields(objects: IPPool[]): ClusterStatus {
  const pools = objects.map((pool) => {
    const faults = faultsOf(pool).map(({ reason }) => reason);
    const { cidr } = pool.spec.ipv4Config;
    return { name: keyOf(pool.metadata), cidr, ...pool.status?.ipv4, faults: faults.length > 0 ? faults : undefined };
  });
  pools.sort((a, b) => Number(!a.faults) - Number(!b.faults) || byName(a, b));
  const sum = (field: "used" | "available") => pools.reduce((total, pool) => total + (pool[field] ?? 0), 0);
  const faulty = pools.filter(({ faults }) => faults).length;
  return {
    poolTotals: { pools: pools.length, faulty, used: sum("used"), available: sum("available") },
    pools: asManyAsFit(pools, POOL_BYTES),
  };
}
