import type { Node } from "#kube/kinds";
import { addressOf, type Site } from "#sites/kinds";

const SITE_DOMAIN = "site.berth.internal";

/** A hosts file: each node under its name, and each site under its gateways' addresses. */
export function hostsFile(nodes: Iterable<Node>, sites: Iterable<Site>): string {
  const lines = [
    ...[...nodes].map((node) => [node.metadata.name, addressOf(node)]),
    ...[...sites].flatMap(({ metadata, status }) =>
      (status?.gateways ?? []).map(({ address }) => [`${metadata.name}.${SITE_DOMAIN}`, address]),
    ),
  ];
  return lines
    .filter(([, address]) => address)
    .sort((a, b) => (a.join() < b.join() ? -1 : 1))
    .map(([name, address]) => `${address}\t${name}\n`)
    .join("");
}
