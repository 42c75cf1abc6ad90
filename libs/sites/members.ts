import { Node } from "#kube/kinds";
import { sameJson } from "#kube/same";
import type { Service } from "#runtime/feature";
import { siteOf } from "./kinds.js";

export interface Members {
  /** Every site that a Node's label names, whether or not its Site exists. */
  sites(): Iterable<string>;
  /** A site's Nodes, by name. */
  of(site: string): Node[];
  /** Calls `listener` with the site of a member that has joined, left, or changed in anything that berth reads. */
  onChange(listener: (site: string) => void): void;
}

export const membersService: Service<Members> = {
  name: "site-members",
  watches: [Node],
  permissions: [],
  start(context) {
    const sites = new Map<string, Map<string, Node>>();
    const listeners: ((site: string) => void)[] = [];
    const versionless = (node: Node | undefined) =>
      node && { ...node, metadata: { ...node.metadata, resourceVersion: undefined } };

    context.on(Node, (name, now, before) => {
      const [from, to] = [siteOf(before), siteOf(now)];
      if (from && from !== to && sites.get(from)?.delete(name) && sites.get(from)?.size === 0) sites.delete(from);
      if (to && now) sites.set(to, (sites.get(to) ?? new Map()).set(name, now));
      if (!(from || to) || sameJson(versionless(now), versionless(before))) return;
      for (const site of new Set([from, to])) if (site) for (const listener of listeners) listener(site);
    });
    return {
      sites: () => sites.keys(),
      of: (site) => [...(sites.get(site)?.values() ?? [])].sort((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1)),
      onChange: (listener) => void listeners.push(listener),
    };
  },
};
