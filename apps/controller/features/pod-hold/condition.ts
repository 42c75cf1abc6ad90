import type { Hold } from "#api/kinds";
import { someOf, type Verdict } from "#kube/conditions";

/** Gravest first. */
export const SILENT_STATES = {
  Missed: { reason: "NodeMissed", text: "released, as no connected neighbour hears it" },
  Expired: { reason: "HoldExpired", text: "released, as it has been silent for longer than spec.holdFor" },
  Heard: { reason: "Holding", text: "silent and held, as a neighbour hears it" },
  Asking: { reason: "Holding", text: "silent and held, while its neighbours listen for it" },
  NoWitness: { reason: "Holding", text: "silent and held, as no connected agent shares its network" },
};
export type SilentState = keyof typeof SILENT_STATES;

export const describe = (state: SilentState, nodes: string[]): string =>
  `Node ${someOf(nodes, ", ")}: ${SILENT_STATES[state].text}.`;

export const nodesIn = (holds: Map<string, Hold | undefined>, state: SilentState): string[] =>
  [...holds].flatMap(([node, hold]) => (hold?.state === state ? node : []));

/** The PodsHeld condition of a Site with holdFor. */
export function holdVerdict(holds: Map<string, Hold | undefined>): Verdict {
  const groups = (Object.keys(SILENT_STATES) as SilentState[])
    .map((state) => ({ state, nodes: nodesIn(holds, state) }))
    .filter(({ nodes }) => nodes.length > 0);
  if (!groups[0]) return { ok: true, reason: "Connected", message: "No member is silent. Pods are held in advance." };
  const { reason } = SILENT_STATES[groups[0].state];
  const message = groups.map(({ state, nodes }) => describe(state, nodes)).join(" ");
  return { ok: reason === "Holding", reason, message };
}

export const RESTORING: Verdict = {
  ok: false,
  reason: "Restoring",
  message: "Pods are getting their tolerations back.",
};

export const refusedVerdict = (refusals: string[]): Verdict => ({
  ok: false,
  reason: "PodRefused",
  message: `Let berth's controller change pods' tolerations and annotations. ${someOf(refusals.toSorted(), " ", 1)}`,
});
