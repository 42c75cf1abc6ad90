import { IPPool } from "#api/kinds";
import { hostPort } from "#fleet/host-port";
import type { ClusterStatus } from "#fleet/kinds";
import { messageOf } from "#kube/errors";
import { ConfigMap, Namespace, Node } from "#kube/kinds";
import { EndpointSlice, Service } from "#kube/networking";
import type { Kind, KubeObject, Ref } from "#kube/object";
import { sameJson } from "#kube/same";
import type { Context } from "#runtime/feature";
import { resolveEndpoint, type Ways } from "./endpoint.js";
import type { Options } from "./flags.js";
import { Followed } from "./followed.js";
import { nodeFields, poolFields } from "./inventory.js";
import {
  API_SLICE,
  CLUSTER_VERSION,
  ClusterVersion,
  CONSOLE_CONFIG,
  Ingress,
  Route,
  SYSTEM_NAMESPACE,
} from "./kinds.js";
import { openShiftDistribution, readConsole } from "./openshift.js";
import { OPENSHIFT_GROUP, vendorsOf } from "./vendors.js";

/** The version and the API groups cannot be watched. */
export const DISCOVERY_MS = 10_000;

export interface Findings {
  /** A field that is not here keeps its value on the hub. One that is undefined is removed. */
  fields: ClusterStatus;
  problems: string[];
  /** The API server, the nodes or the pools are out of sight, so the report is an old one. */
  isBlind?: boolean;
}

interface Discovery {
  version: string;
  groups: string[];
}

/** A heartbeat changes none of this. */
const essenceOf = (node: Node | undefined) => node && [node.metadata.labels, node.spec?.providerID, node.status];

/** What this cluster can say of itself. */
export class Survey {
  private readonly followed: Pick<Followed<KubeObject>, "health">[] = [];
  private readonly system: Followed<KubeObject>;
  private readonly slice: Followed<EndpointSlice>;
  private readonly console: Followed<ConfigMap>;
  private readonly ways: Ways;
  private clusterVersion?: Followed<ClusterVersion>;
  private discovered?: Discovery & { at: number };

  constructor(
    private readonly context: Context,
    { agentAddress, agentPort, agentIngress, agentService, agentRoute, logServerAddress }: Options,
    private readonly onChange: () => void,
  ) {
    context.on(Node, (_name, now, before) => sameJson(essenceOf(now), essenceOf(before)) || onChange());
    context.on(IPPool, onChange);
    this.system = this.follow({ ...Namespace, trim: undefined }, SYSTEM_NAMESPACE);
    this.slice = this.follow(EndpointSlice, API_SLICE);
    this.console = this.follow(ConfigMap, CONSOLE_CONFIG);
    this.ways = {
      address: agentAddress,
      port: agentPort,
      listenPort: logServerAddress.port,
      ingress: agentIngress && this.follow(Ingress, agentIngress),
      service: agentService && this.follow(Service, agentService),
      route: agentRoute && this.follow(Route, agentRoute),
    };
  }

  /** Undefined until every source has answered once. A step that fails gives a problem in place of its fields. */
  async take(): Promise<Findings | undefined> {
    const { fields, problems } = resolveEndpoint(this.ways);
    const discovery = await this.discover().catch((error) => {
      problems.push(`cannot read the version and the API groups: ${messageOf(error)}`);
    });
    if (this.followed.some(({ health }) => health.state === "starting")) return undefined;

    const nodes = this.cached(Node, problems);
    const pools = this.cached(IPPool, problems);
    const steps = [
      () => nodes && nodeFields(nodes),
      () => pools && poolFields(pools),
      () => discovery && { version: discovery.version },
      () => discovery && nodes && vendorsOf(discovery.version, discovery.groups, nodes),
      () => discovery && this.distribution(discovery),
      () => this.addresses(),
    ];
    for (const step of steps) {
      try {
        Object.assign(fields, step());
      } catch (error) {
        problems.push(messageOf(error));
      }
    }
    return { fields, problems, isBlind: !discovery || !nodes || !pools };
  }

  private follow<T extends KubeObject>(kind: Kind<T>, ref: Ref): Followed<T> {
    const followed = new Followed(this.context, kind, ref, this.onChange);
    this.followed.push(followed);
    return followed;
  }

  private cached<T extends KubeObject>(kind: Kind<T>, problems: string[]): T[] | undefined {
    const cache = this.context.cache(kind);
    if (cache.health.state !== "broken") return [...cache.values()];
    problems.push(`cannot watch ${kind.plural}: ${cache.health.cause}`);
    return undefined;
  }

  private async discover(): Promise<Discovery> {
    const at = performance.now();
    if (this.discovered && at - this.discovered.at < DISCOVERY_MS / 2) return this.discovered;
    const { client } = this.context;
    const [{ gitVersion }, { groups }] = await Promise.all([
      client.request<{ gitVersion: string }>("GET", "/version"),
      client.request<{ groups: { name: string }[] }>("GET", "/apis"),
    ]);
    this.discovered = { at, version: gitVersion, groups: groups.map(({ name }) => name) };
    if (this.discovered.groups.includes(OPENSHIFT_GROUP))
      this.clusterVersion ??= this.follow(ClusterVersion, CLUSTER_VERSION);
    return this.discovered;
  }

  private distribution({ groups }: Discovery): ClusterStatus {
    const isOpenShift = groups.includes(OPENSHIFT_GROUP);
    const found = isOpenShift ? this.clusterVersion?.read() : undefined;
    return {
      distributionInfo: isOpenShift ? openShiftDistribution(found) : { type: "Unknown" },
      clusterID: found?.spec?.clusterID ?? this.system.read()?.metadata.uid,
    };
  }

  private addresses(): ClusterStatus {
    const { consoleURL, apiURL } = readConsole(this.console.read());
    if (apiURL) return { consoleURL, apiAddresses: [apiURL] };
    const { endpoints, ports } = this.slice.read() ?? {};
    const hosts = endpoints?.flatMap(({ addresses }) => addresses) ?? [];
    return {
      consoleURL,
      apiAddresses: hosts.map((host) => `https://${hostPort(host, ports?.[0]?.port ?? 443)}`).sort(),
    };
  }
}
