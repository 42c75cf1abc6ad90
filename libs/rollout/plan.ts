/** One node's part in a rollout to one revision. */
export interface Member {
  name: string;
  /** Whether it can be updated now. */
  online: boolean;
  /** `Updating` lasts from the order to update until the revision has been seen to work there. */
  progress: "Outdated" | "Updating" | "Updated" | "Failed";
  /** What it runs is not serving. */
  down: boolean;
  /** Always true in an automatic rollout. */
  approved: boolean;
  /** Why it is down, offline or failed. */
  detail?: string;
}

/** How many nodes may be down at once: a count, or a share of the online nodes. */
export type Budget = { nodes: number } | { percent: number };

export const STATES = ["Failed", "Down", "Updating", "Lost", "Waiting", "Unapproved", "Offline", "Updated"] as const;
export type State = (typeof STATES)[number];

export interface Plan {
  /** The nodes to update now. */
  next: string[];
  /** Every member, by name, under the state that it has once `next` has begun. */
  states: Record<State, Member[]>;
  /** The budget, in nodes. */
  limit: number;
}

/** A node that drops out in mid-update may be chance. More are taken for the revision's doing. */
const LOST_BY_CHANCE = 1;

function stateOf({ online, progress, down, approved }: Member): State {
  if (progress === "Failed") return "Failed";
  if (progress === "Updated") return online && down ? "Down" : "Updated";
  if (progress === "Updating") return online ? "Updating" : "Lost";
  if (!online) return "Offline";
  return approved ? "Waiting" : "Unapproved";
}

const byName = (a: Member, b: Member) => (a.name < b.name ? -1 : 1);

/** The nodes lost in mid-update that count against the budget: none, once the revision has worked anywhere. */
export const suspectsIn = ({ Updated, Lost }: Plan["states"]): number =>
  Updated.length > 0 ? 0 : Math.max(0, Lost.length - LOST_BY_CHANCE);

/** Chooses the nodes to update next. The order of `members` does not matter. */
export function planRollout(members: readonly Member[], budget: Budget): Plan {
  const states = Object.fromEntries(STATES.map((state) => [state, [] as Member[]])) as Plan["states"];
  for (const member of members.toSorted(byName)) states[stateOf(member)].push(member);
  const online = members.filter((member) => member.online).length;
  const limit = "nodes" in budget ? budget.nodes : Math.max(1, Math.ceil((online * budget.percent) / 100));
  if (states.Failed.length > 0) return { next: [], states, limit };

  // Nodes that are down already go first, so that a fix can follow a bad revision. They too wait for room:
  // one that is down for a moment, as after an outage, must not be given a bad revision for free.
  const room = Math.max(0, limit - states.Updating.length - states.Down.length - suspectsIn(states));
  const broken = states.Waiting.filter(({ down }) => down);
  const spare = Math.max(0, room - broken.length - states.Unapproved.filter(({ down }) => down).length);
  const chosen = new Set([...broken.slice(0, room), ...states.Waiting.filter(({ down }) => !down).slice(0, spare)]);

  states.Waiting = states.Waiting.filter((member) => !chosen.has(member));
  states.Updating = [...states.Updating, ...chosen].sort(byName);
  return { next: [...chosen].map(({ name }) => name), states, limit };
}
