import { someOf, type Verdict } from "#kube/conditions";
import { type Member, type Plan, suspectsIn } from "./plan.js";

const FAULTS = new Set(["Invalid", "Halted", "NodesLost", "BudgetSpent", "NoNodes"]);

/** Whether a rollout needs someone to look at it. */
export const isFault = ({ ok, reason }: Verdict): boolean => !ok && FAULTS.has(reason);

export const invalid = (message: string): Verdict => ({ ok: false, reason: "Invalid", message });

const listed = (members: Member[]) =>
  someOf(
    members.map(({ name, detail }) => (detail ? `${name} (${detail})` : name)),
    ", ",
  );

/** Where a rollout stands. It is `ok` once every online node is updated. */
export function describePlan({ states, limit }: Plan): Verdict {
  const { Failed, Down, Updating, Lost, Waiting, Unapproved, Offline, Updated } = states;
  const not = (reason: string, message: string) => ({ ok: false, reason, message });
  if (Failed.length > 0)
    return not("Halted", `Failed on ${listed(Failed)}. Edit the template, or mend the node and retry.`);
  if (Updating.length > 0) return not("Progressing", `Updating ${listed(Updating)}.`);
  if (Waiting.length > 0 && suspectsIn(states) > 0) {
    const remedy = "If the revision is not the cause, raise the budget.";
    return not("NodesLost", `Offline since their update began, which has worked nowhere: ${listed(Lost)}. ${remedy}`);
  }
  if (Waiting.length > 0) {
    const down = listed([...Down, ...Unapproved.filter((member) => member.down)]);
    return not("BudgetSpent", `The budget of ${limit} is spent on ${down}. Mend what is down, or raise the budget.`);
  }
  if (Unapproved.length > 0) return not("AwaitingApproval", `Not yet approved: ${listed(Unapproved)}.`);
  if (Down.length > 0) return not("NodesDown", `Updated, but down: ${listed(Down)}.`);
  const away = [...Lost, ...Offline];
  if (away.length > 0) return { ok: true, reason: "NodesOffline", message: `Left to catch up: ${listed(away)}.` };
  if (Updated.length === 0) return { ok: true, reason: "NoNodes", message: "No node is selected." };
  return { ok: true, reason: "Complete", message: "Every node is updated." };
}

/** A DaemonSet may rest with no node, as in Kubernetes. A StaticPodSet with none is taken for a mistake. */
export function describeStaticPlan(plan: Plan): Verdict {
  const verdict = describePlan(plan);
  if (verdict.reason !== "NoNodes") return verdict;
  const message =
    "spec.nodeSelector selects no node. Correct it, or label a node. See: kubectl get nodes --show-labels";
  return { ...verdict, ok: false, message };
}
