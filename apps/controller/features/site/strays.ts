// Nodes whose label names no Site.
import type { Node } from "#kube/kinds";
import { SITE_LABEL, siteOf } from "#sites/kinds";

/** For each missing Site, so that deleting a large one does not flood the API server. */
const MOST_WARNED = 10;

export interface Strays {
  /** Since when each Site that a node names has been missing. */
  missingSince: Map<string, number>;
  warnings: { node: Node; message: string }[];
  requeueAfterMs?: number;
}

export interface Seen {
  nodes: Iterable<Node>;
  sites: { size: number; get(name: string): unknown };
  missingSince: ReadonlyMap<string, number>;
}

/** Labels often come just before their Site, hence `graceMs`. With no Site at all, nobody has asked for anything. */
export function findStrays({ nodes, sites, missingSince }: Seen, graceMs: number, now: number): Strays {
  const strays: Strays = { missingSince: new Map(), warnings: [] };
  if (sites.size === 0) return strays;
  const bySite = new Map<string, Node[]>();
  for (const node of nodes) {
    const site = siteOf(node);
    if (!site || sites.get(site)) continue;
    if (!bySite.has(site)) bySite.set(site, []);
    bySite.get(site)?.push(node);
  }
  for (const [site, members] of bySite) {
    const since = missingSince.get(site) ?? now;
    strays.missingSince.set(site, since);
    const leftMs = since + graceMs - now;
    if (leftMs > 0) strays.requeueAfterMs = Math.min(leftMs, strays.requeueAfterMs ?? Infinity);
    else {
      const message =
        `The label ${SITE_LABEL}=${site} names no Site. Create the Site, or correct or remove the label. ` +
        `To list the Sites: kubectl get bsite. To list the nodes with this label: kubectl get nodes -l ${SITE_LABEL}=${site}`;
      members.sort((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1));
      for (const node of members.slice(0, MOST_WARNED)) strays.warnings.push({ node, message });
    }
  }
  return strays;
}
