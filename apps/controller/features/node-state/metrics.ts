import { gauge } from "#runtime/metrics";

export const agentUp = gauge("berth_node_agent_up", "1 while a node's agent renews its Lease, else 0.", "node");
