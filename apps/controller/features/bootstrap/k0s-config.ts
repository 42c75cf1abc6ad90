import { Blocked } from "./blocked.js";

/** The parts of k0s's ClusterConfig that berth reads. The API server checks none of it. */
interface ClusterConfig {
  spec?: {
    api?: { externalAddress?: unknown; sans?: unknown; k0sApiPort?: unknown };
    network?: { nodeLocalLoadBalancing?: { enabled?: unknown } };
  };
}

/** The user's config, with the endpoint added so that the API server's certificate names it. */
export function clusterConfig(given: ClusterConfig, endpointHost: string): object {
  const api = { ...given.spec?.api };
  // k0s refuses an external address together with node-local load balancing.
  if (given.spec?.network?.nodeLocalLoadBalancing?.enabled !== true) api.externalAddress ||= endpointHost;
  if (api.externalAddress !== endpointHost) api.sans = [...new Set([api.sans ?? [], endpointHost].flat())];
  return { apiVersion: "k0s.k0sproject.io/v1beta1", kind: "ClusterConfig", ...given, spec: { ...given.spec, api } };
}

export function joinPort(given: ClusterConfig | undefined): number {
  const port = Number(given?.spec?.api?.k0sApiPort ?? 9443);
  if (Number.isInteger(port) && port > 0 && port < 65_536) return port;
  throw new Blocked("spec.k0s.spec.api.k0sApiPort must be a port number.");
}
