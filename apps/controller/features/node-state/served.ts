import type { SegmentStatus } from "#api/kinds";
import type { Problem } from "#ipam/pool";
import { someOf, type Verdict } from "#kube/conditions";
import type { Candidate } from "./speakers.js";

export interface Member extends Candidate {
  alive: boolean;
  /** Undefined until the agent has reported on the pool's segment. */
  port?: SegmentStatus;
}

/** The Served condition: true while any node can answer, with the nodes that cannot and other faults named. */
export function servedVerdict(members: Member[], warnings: Problem[], leftOutBy: string[] = []): Verdict {
  if (leftOutBy.length === 0) return verdictOn(members, warnings);
  const narrowed = `Node ${someOf(leftOutBy.toSorted(), ", ")}: the agent's --ippool-ref leaves this pool out.`;
  if (members.length === 0)
    return { ok: false, reason: "LeftOut", message: `${narrowed} Add the pool to that flag, or remove the flag.` };
  const verdict = verdictOn(members, warnings);
  return { ...verdict, message: `${verdict.message} ${narrowed}` };
}

function verdictOn(members: Member[], warnings: Problem[]): Verdict {
  if (members.length === 0)
    return {
      ok: false,
      reason: "NoNodes",
      message: "No Node matches spec.nodeSelector, or the cluster has none. Correct the selector, or label a Node.",
    };
  const faults = describeFaults(members);
  if (!members.some(({ able }) => able)) {
    const starting = members.some(({ alive, port }) => alive && !port);
    if (starting) return { ok: false, reason: "Starting", message: "Waiting for the agents to make their ports." };
    return {
      ok: false,
      reason: members.some(({ alive }) => alive) ? "NoPort" : "NoAgent",
      message: `No node can answer DHCP. ${faults}`,
    };
  }
  const all = faults ? [{ reason: "PartlyServed", message: faults }, ...warnings] : warnings;
  return {
    ok: true,
    reason: all[0]?.reason ?? "Served",
    message: ["DHCP is being answered.", ...all.map(({ message }) => message)].join(" "),
  };
}

/** Nodes with the same fault are named together. */
function describeFaults(members: Member[]): string {
  const nodesByFault = new Map<string, string[]>();
  for (const { node, alive, port } of members) {
    const fault = alive
      ? port && !port.ready && (port.message ?? port.reason)
      : "no agent is running, or it cannot reach the API server; check its pod, or its log and --node-name if run by hand";
    if (!fault) continue;
    const nodes = nodesByFault.get(fault) ?? [];
    nodesByFault.set(fault, nodes);
    nodes.push(node);
  }
  return someOf(
    [...nodesByFault]
      .map(([fault, nodes]) => `Node ${someOf(nodes.sort(), ", ")}: ${fault.replace(/\.$/, "")}.`)
      .sort(),
  );
}
