import type { NodeState } from "#api/kinds";
import { type Rivals, reasonNotToSet, refusal } from "#identity/rules";
import type { Verdict } from "#kube/conditions";
import type { Node } from "#kube/kinds";

/** An ID to write, or a verdict to show, or neither where berth has nothing to say. */
export interface Decision {
  write?: string;
  verdict?: Verdict;
}

export const reportedID = (state: NodeState | undefined) => state?.status?.providerID?.value;

export function decide(node: Node | undefined, state: NodeState | undefined, rivals: Rivals, adopt: boolean): Decision {
  const { value, source, problem } = state?.status?.providerID ?? {};
  if (!node || !source) return {};
  const existing = node.spec?.providerID;
  if (source !== "Template" && !adopt && !namesAnotherInstance(existing, value)) return {};
  if (!value) return existing ? {} : { verdict: refusal("Unavailable", problem ?? "The agent reports no ID.") };
  const verdict = reasonNotToSet(value, node, rivals) ?? fromAnotherMachine(node, state);
  return verdict ? { verdict } : { write: value };
}

/** Worth a warning even unasked. Another scheme, such as k3s://, or another spelling of the zone is not. */
function namesAnotherInstance(existing: string | undefined, detected: string | undefined): boolean {
  if (!existing || !detected) return false;
  const [has, found] = [existing, detected].map((id) => id.toLowerCase().split("/"));
  return has?.[0] === found?.[0] && has?.at(-1) !== found?.at(-1);
}

/** A NodeState can outlive its machine, when a new one registers under the same name. */
function fromAnotherMachine(node: Node, state: NodeState | undefined): Verdict | undefined {
  const kubelets = node.status?.nodeInfo?.systemUUID?.toLowerCase();
  const agents = state?.status?.identity?.systemUUID;
  if (!kubelets || !agents || kubelets === agents) return undefined;
  return refusal(
    "OtherMachine",
    `The report is from the machine ${agents}, but the kubelet runs on ${kubelets}. ` +
      "Check that an agent runs on this node, with the right --node-name.",
  );
}
