import { IPPool, NodeState } from "#api/kinds";
import { parseCIDR } from "#ipam/ranges";
import { Node } from "#kube/kinds";
import { MultiIndex } from "#kube/multi-index";
import { type EndpointSlice, SERVICE_NAME_LABEL } from "#kube/networking";
import { keyOf } from "#kube/object";
import { sameJson } from "#kube/same";
import { matches } from "#kube/selector";
import type { Context } from "#runtime/feature";
import { readinessOf, Site } from "#sites/kinds";
import { isOurs, type LoadBalancer, LoadBalancers } from "#sites/load-balancer";
import { membersService } from "#sites/members";
import { type Allocation, allocationsOf } from "#sites/service-slots";
import { type Endpoints, EXCLUDE_LABEL } from "./candidates.js";
import { type Plan, plan, type Scope, type SiteProblem, type Wanted } from "./plan.js";
import { isLocal, Slices } from "./watches.js";

/** Changes come in bursts, and the wait grows with the cost of a plan. */
const BURST_MS = 20;
const REST_PER_PLAN = 10;

const serviceOf = ({ metadata }: EndpointSlice) => `${metadata.namespace}/${metadata.labels?.[SERVICE_NAME_LABEL]}`;

/**
 * Keeps the candidates for each address that a Service's status shows in their NodeStates.
 * The function returned gives a Service's problems, or undefined until it has been planned.
 */
export function startPlacement(context: Context, onProblems: (service: string) => void) {
  const { cache } = context;
  const members = context.use(membersService);
  const slicesByService = new MultiIndex();
  let current: Plan | undefined;
  let restMs = 0;

  const scopeOf = ({ pool: key, site }: Allocation): Scope | undefined => {
    const pool = cache(IPPool).get(key);
    if (!pool || (site && !cache(Site).get(site))) return undefined;
    const { cidr } = parseCIDR(pool.spec.ipv4Config.cidr);
    const nodes = site
      ? members.of(site)
      : [...cache(Node).values()].filter(({ metadata }) => matches(pool.spec.nodeSelector, metadata.labels));
    const scope: Scope = { cidr, site, members: new Map() };
    for (const node of nodes) {
      const { name, labels } = node.metadata;
      const report = cache(NodeState)
        .get(name)
        ?.status?.announce?.find((item) => item.cidr === cidr);
      if (labels?.[EXCLUDE_LABEL] === undefined) scope.members.set(name, { name, ready: readinessOf(node), report });
    }
    return scope;
  };

  const endpointsOf = (service: string): Endpoints => {
    const nodes = new Map<string, boolean>();
    for (const key of slicesByService.having(service)) {
      const { addressType, endpoints } = cache(Slices).get(key) ?? {};
      for (const { nodeName, conditions } of endpoints ?? [])
        if (nodeName && addressType === "IPv4") nodes.set(nodeName, nodes.get(nodeName) || conditions?.ready !== false);
    }
    return nodes;
  };

  const wantedBy = (services: LoadBalancer[]): Wanted[] => {
    const scopes = new Map<string, Scope | undefined>();
    return services.flatMap((object) => {
      const service = keyOf(object.metadata);
      const endpoints = isLocal(object) ? endpointsOf(service) : undefined;
      return allocationsOf(object).flatMap((allocation) => {
        const key = `${allocation.pool} ${allocation.site ?? ""}`;
        if (!scopes.has(key)) scopes.set(key, scopeOf(allocation));
        const scope = scopes.get(key);
        return scope ? { service, address: allocation.address, scope, endpoints } : [];
      });
    });
  };

  const writes = context.queue(async (name) => {
    const state = cache(NodeState).get(name);
    const announce = current?.orders.get(name);
    if (!current || !state || sameJson(announce, state.spec.announce)) return;
    // An apply could not remove orders that a restore has written under another manager's name.
    await context.client.patch(NodeState, { name }, { spec: { announce: announce ?? null } });
  }, "service-address-nodes");

  const plans = context.queue(async () => {
    const services = [...cache(LoadBalancers).values()].filter(isOurs);
    if (services.some(isLocal)) await context.fill(Slices);
    if (context.signal.aborted) return;
    const began = performance.now();
    services.sort((a, b) => (keyOf(a.metadata) < keyOf(b.metadata) ? -1 : 1));
    const before = current ?? planInForce(cache(NodeState).values());
    current = plan(wantedBy(services), before.orders);
    for (const node of new Set([...before.orders.keys(), ...current.orders.keys()]))
      if (!sameJson(before.orders.get(node), current.orders.get(node))) writes.add(node);
    for (const key of new Set([...before.problems.keys(), ...current.problems.keys()]))
      if (!sameJson(before.problems.get(key), current.problems.get(key))) onProblems(key);
    restMs = (performance.now() - began) * REST_PER_PLAN;
  }, "service-address-plan");
  const replan = () => plans.addAfter("all", BURST_MS + restMs);
  const replanIfUsed = () => cache(LoadBalancers).size > 0 && replan();

  replan();
  context.on(LoadBalancers, (_key, now, before) => [now, before].some((one) => one && isOurs(one)) && replan());
  context.on(IPPool, (_key, now, before) => sameJson(now?.spec, before?.spec) || replanIfUsed());
  context.on(Site, (_key, now, before) => (now && before) || replanIfUsed());
  context.on(Node, (_key, now, before) => {
    const [is, was] = [now, before].map((node) => node && [node.metadata.labels, readinessOf(node)]);
    if (!sameJson(is, was)) replanIfUsed();
  });
  context.on(NodeState, (name, now, before) => {
    if (now?.spec.announce || current?.orders.has(name)) writes.add(name);
    if (!sameJson(now?.status?.announce, before?.status?.announce)) replanIfUsed();
  });
  context.on(Slices, (key, now) => {
    const services = slicesByService.set(key, now ? [serviceOf(now)] : []);
    if (services.some((service) => isLocal(cache(LoadBalancers).get(service)))) replan();
  });

  return (service: string): SiteProblem[] | undefined => current?.problems.get(service);
}

function planInForce(states: Iterable<NodeState>): Plan {
  const orders: Plan["orders"] = new Map();
  for (const { metadata, spec } of states) if (spec.announce) orders.set(metadata.name, spec.announce);
  return { orders, problems: new Map() };
}
