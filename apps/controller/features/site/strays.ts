// Nodes whose label names no Site.
import type { Node } from "#kube/kinds";
import { SITE_LABEL } from "#sites/kinds";
import type { Members } from "#sites/members";

/** For each missing Site, so that deleting a large one does not flood the API server. */
const MOST_WARNED = 10;

export interface Strays {
  /** Since when each Site that a node names has been missing. */
  missingSince: Map<string, number>;
  warnings: { node: Node; message: string }[];
  requeueAfterMs?: number;
}

export interface Seen {
  members: Members;
  sites: { size: number; get(name: string): unknown };
  missingSince: ReadonlyMap<string, number>;
}

/** Labels often come just before their Site, hence `graceMs`. With no Site at all, nobody has asked for anything. */
export function findStrays({ members, sites, missingSince }: Seen, graceMs: number, now: number): Strays {
  const strays: Strays = { missingSince: new Map(), warnings: [] };
  if (sites.size === 0) return strays;
  for (const site of members.sites()) {
    if (sites.get(site)) continue;
    const since = missingSince.get(site) ?? now;
    strays.missingSince.set(site, since);
    const leftMs = since + graceMs - now;
    if (leftMs > 0) strays.requeueAfterMs = Math.min(leftMs, strays.requeueAfterMs ?? Infinity);
    else {
      const message =
        `The label ${SITE_LABEL}=${site} names no Site. Create the Site, or correct or remove the label. ` +
        `To list the Sites: kubectl get bsite. To list the nodes with this label: kubectl get nodes -l ${SITE_LABEL}=${site}`;
      for (const node of members.of(site).slice(0, MOST_WARNED)) strays.warnings.push({ node, message });
    }
  }
  return strays;
}
