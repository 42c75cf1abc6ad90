import { isIPv6 } from "node:net";
import { shorten } from "#api/names";
import { type EndpointSlice, SERVICE_NAME_LABEL, type Service } from "#kube/networking";
import { ownedBy } from "#kube/object";
import { SITE_LABEL, Site } from "#sites/kinds";
import type { Gateway } from "./elect.js";

export const GATEWAY_LABEL = "berth.dev/gateway";

export const serviceNameOf = (site: string): string => shorten(`gateway-${site}`, 63);

/** A site's gateways as a selectorless Service. Undefined if it names no port. */
export function published(
  site: Site,
  gateways: Gateway[],
  namespace: string,
): { service: Service; slice: EndpointSlice } | undefined {
  const { ports = [], serviceType: type = "ClusterIP" } = site.spec?.gateway ?? {};
  if (ports.length === 0) return undefined;
  const name = serviceNameOf(site.metadata.name);
  const labels = { [GATEWAY_LABEL]: "true", [SITE_LABEL]: site.metadata.name };
  const metadata = { name, namespace, labels, ownerReferences: ownedBy(Site, site) };
  const full = ports.map(({ name, port, targetPort = port, protocol = "TCP" }) => ({
    name,
    port,
    targetPort,
    protocol,
  }));
  // A slice has one family, which is that of the nodes' first addresses.
  const v6 = gateways.length > 0 && gateways.every(({ address }) => isIPv6(address));
  return {
    service: { metadata, spec: { type, ports: full } },
    slice: {
      metadata: {
        ...metadata,
        labels: { ...labels, [SERVICE_NAME_LABEL]: name, "endpointslice.kubernetes.io/managed-by": "berth.dev" },
      },
      addressType: v6 ? "IPv6" : "IPv4",
      ports: full.map(({ name, targetPort, protocol }) => ({ name, port: targetPort, protocol })),
      endpoints: gateways
        .filter(({ address }) => isIPv6(address) === v6)
        .map(({ node, address }) => ({ addresses: [address], nodeName: node, conditions: { ready: true } })),
    },
  };
}
