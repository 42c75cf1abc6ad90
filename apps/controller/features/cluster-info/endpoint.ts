import { isIP } from "node:net";
import type { ClusterStatus } from "#fleet/kinds";
import { messageOf } from "#kube/errors";
import type { Service } from "#kube/networking";
import { keyOf, type Ref } from "#kube/object";
import type { Ingress, Route } from "./kinds.js";

const HTTPS = 443;

interface Source<T> {
  ref: Ref;
  read(): T | undefined;
}

export interface Ways {
  address?: string;
  port?: number;
  listenPort: number;
  ingress?: Source<Ingress>;
  service?: Source<Service>;
  route?: Source<Route>;
}

interface Endpoint {
  ip?: string;
  hostname?: string;
  port: number;
}

function byIngress({ spec, status }: Ingress, given: Partial<Endpoint>): Endpoint {
  const balancer = status?.loadBalancer?.ingress?.[0];
  const rule = spec?.rules?.find(({ host }) => host && !host.startsWith("*"));
  const ip = given.ip ?? balancer?.ip;
  const hostname = given.hostname ?? rule?.host ?? balancer?.hostname;
  if (!ip && !hostname) throw new Error("it has no host, and no address yet");
  return { ip, hostname, port: given.port ?? HTTPS };
}

function byService({ spec, status }: Service): Endpoint {
  if (spec?.type !== "LoadBalancer")
    throw new Error("it is not a LoadBalancer; for a NodePort, give --agent-address and --agent-port instead");
  const { ip, hostname } = status?.loadBalancer?.ingress?.[0] ?? {};
  const port = spec.ports?.[0]?.port;
  if ((!ip && !hostname) || !port) throw new Error("it has no address yet");
  return { ip, hostname, port };
}

function byRoute({ spec }: Route, port = HTTPS): Endpoint {
  if (!spec?.host) throw new Error("it has no host");
  if (spec.tls?.termination !== "passthrough") throw new Error("its spec.tls.termination must be passthrough");
  return { hostname: spec.host, port };
}

/** Tries each way in turn. If all that were tried fail, there are no fields, so that the previous ones stay. */
export function resolveEndpoint(ways: Ways): { fields: ClusterStatus; problems: string[] } {
  const problems: string[] = [];
  const attempt = <T>(flag: string, source: Source<T> | undefined, resolve: (object: T) => Endpoint) => {
    if (!source) return undefined;
    try {
      const object = source.read();
      if (!object) throw new Error("it does not exist");
      return resolve(object);
    } catch (error) {
      problems.push(`${flag} ${keyOf(source.ref)}: ${messageOf(error)}`);
      return undefined;
    }
  };
  const { address, ingress } = ways;
  const port = ways.port || undefined;
  const given = address ? { [isIP(address) ? "ip" : "hostname"]: address } : undefined;
  const found =
    attempt("--agent-ingress", ingress, (object) => byIngress(object, { ...given, port })) ??
    (given && { ...given, port: port ?? (ingress ? HTTPS : ways.listenPort) }) ??
    attempt("--agent-service", ways.service, byService) ??
    attempt("--agent-route", ways.route, (object) => byRoute(object, port));
  if (!found)
    return { fields: problems.length > 0 ? {} : { loggingEndpoint: undefined, loggingPort: undefined }, problems };
  const { port: number, ...loggingEndpoint } = found;
  return { fields: { loggingEndpoint, loggingPort: { name: "https", protocol: "TCP", port: number } }, problems };
}
