import type { Verdict } from "#kube/conditions";
import type { Node } from "#kube/kinds";
import { addressOf, isReady, type Site } from "#sites/kinds";

export type Gateway = NonNullable<NonNullable<Site["status"]>["gateways"]>[number];

/**
 * Ready incumbents first, then ready candidates in their order. An incumbent that is not Ready stays until it can be
 * replaced: when a site loses its uplink, every node looks that way.
 */
export function elect({ spec, status }: Site, members: Node[]): { gateways: Gateway[]; verdict: Verdict } {
  const { candidates, replicas = 1 } = spec?.gateway ?? {};
  const byName = new Map(members.filter(addressOf).map((node) => [node.metadata.name, node]));
  const eligible = new Set([...(candidates ?? byName.keys())].flatMap((name) => byName.get(name) ?? []));
  const incumbents = (status?.gateways ?? [])
    .flatMap(({ node }) => byName.get(node) ?? [])
    .filter((node) => eligible.has(node));
  const chosen = [...new Set([...incumbents.filter(isReady), ...[...eligible].filter(isReady), ...incumbents])].slice(
    0,
    replicas,
  );

  const gateways = chosen.map((node) => ({
    node: node.metadata.name,
    address: addressOf(node) ?? "",
    podCIDRs: node.spec?.podCIDRs,
  }));
  const ready = chosen.filter(isReady).length;
  if (ready > 0)
    return {
      gateways,
      verdict: { ok: true, reason: "Elected", message: `${ready} of ${replicas} wanted gateways are Ready.` },
    };
  const verdict =
    eligible.size > 0
      ? {
          ok: false,
          reason: "NoneReady",
          message: "No candidate is Ready. Any gateways stay as they were until one is.",
        }
      : {
          ok: false,
          reason: "NoCandidate",
          message:
            "No member with an address is among spec.gateway.candidates. Label a Node berth.dev/site, or correct the list.",
        };
  return { gateways, verdict };
}
