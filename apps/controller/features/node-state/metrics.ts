import { gauge } from "#runtime/metrics";

export const agentUp = gauge("berth_node_agent_up", "1 while a node's agent renews its Lease, else 0.", "node");
export const poolConflicts = gauge(
  "berth_pool_conflicts",
  "How many conflicts agents report on a served pool, by the Conflict condition's reasons.",
  "pool",
  "reason",
);
export const poolIsolatedNodes = gauge(
  "berth_pool_isolated_nodes",
  "Nodes that hear no other agent on a served pool's network.",
  "pool",
);
