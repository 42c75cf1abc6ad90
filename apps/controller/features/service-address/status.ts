import { formatAddress, toAddress } from "#ipam/address";
import type { Demand, Outcome } from "#ipam/demand";
import { condition, findCondition, someOf, type Verdict } from "#kube/conditions";
import { sameJson } from "#kube/same";
import type { Context } from "#runtime/feature";
import { type LoadBalancer, LoadBalancers, READY_CONDITION } from "#sites/load-balancer";
import {
  ALLOCATED_CONDITION,
  type Allocation,
  allocationsOf,
  formatAllocations,
  ownerOf,
  type Wishes,
} from "#sites/service-slots";
import type { SiteProblem } from "./plan.js";

const PROBLEMS_SHOWN = 5;

export interface Standing {
  allocations: Allocation[];
  problems: SiteProblem[];
  /** Some answer is yet to come, so the lack of a problem proves nothing. */
  pending: boolean;
}

/** What the ledger says of a Service. A slot that it has yet to decide stays as it is, and holds up no other. */
export function standingOf(
  service: LoadBalancer,
  wishes: Wishes,
  outcomeOf: (demand: Demand) => Outcome | undefined,
): Standing {
  const shown = new Map(allocationsOf(service).map((one) => [ownerOf(service, one), one]));
  const allocations = [...shown.values()].filter((one) => wishes.awaits(one));
  const problems: SiteProblem[] = wishes.problem ? [wishes.problem] : [];
  let pending = false;
  for (const { site, pool, demand, problem } of wishes.slots) {
    if (problem) problems.push({ ...problem, site });
    if (!demand || !pool) continue;
    const outcome = outcomeOf(demand);
    pending ||= !outcome;
    const address = outcome ? outcome.address : demand.bound;
    if (address !== undefined) allocations.push({ address: formatAddress(address), pool, site });
    if (outcome?.problem && !demand.paused) {
      const message = outcome.problem.message.replaceAll("ipAddress", "spec.loadBalancerIP");
      problems.push({ reason: outcome.problem.reason, message, site });
    }
  }
  allocations.sort((a, b) => ((a.site ?? "") < (b.site ?? "") ? -1 : 1));
  return { allocations, problems, pending };
}

const describe = ({ site, message }: SiteProblem) => (site ? `Site ${site}: ${message}` : message);

function verdictOf(problems: SiteProblem[]): Verdict {
  return problems[0]
    ? { ok: false, reason: problems[0].reason, message: someOf(problems.map(describe), " ", PROBLEMS_SHOWN) }
    : { ok: true, reason: "Ready", message: "Every address has nodes to answer for it." };
}

const othersOf = ({ status }: LoadBalancer) =>
  (status?.conditions ?? []).filter(({ type }) => type !== READY_CONDITION && type !== ALLOCATED_CONDITION);

/** `published` are the allocations to list as the Service's ingress. */
export async function show(
  service: LoadBalancer,
  { allocations, problems, pending }: Standing,
  published: Allocation[],
  context: Context,
): Promise<void> {
  const now = Date.now();
  const before = findCondition(service, READY_CONDITION);
  const ready =
    pending && problems.length === 0 ? before : condition(service, READY_CONDITION, verdictOf(problems), now);
  // The message is a record, and must not be cut short.
  const allocated = allocations[0] && {
    ...condition(service, ALLOCATED_CONDITION, { ok: true, reason: "Allocated", message: "" }, now),
    message: formatAllocations(allocations),
  };
  const ips = [...new Set(published.map(({ address }) => address))].sort((a, b) => toAddress(a) - toAddress(b));
  const listed = (service.status?.loadBalancer?.ingress ?? []).map(({ ip }) => ip);
  if (sameJson([ips, ready, allocated], [listed, before, findCondition(service, ALLOCATED_CONDITION)])) return;

  const conditions = [...othersOf(service), ready, allocated].filter(Boolean);
  await patchStatus(service, { loadBalancer: { ingress: ips.map((ip) => ({ ip })) }, conditions }, context);
  for (const problem of problems.slice(0, PROBLEMS_SHOWN)) {
    if (!before?.message.includes(describe(problem)))
      context.events.warn(LoadBalancers, service.metadata, problem.reason, describe(problem));
  }
}

/** The API server clears the ingress of a Service that stops being a LoadBalancer, but not its conditions. */
export async function clear(service: LoadBalancer, context: Context): Promise<void> {
  const conditions = othersOf(service);
  if (conditions.length < (service.status?.conditions?.length ?? 0))
    await patchStatus(service, { conditions }, context);
}

function patchStatus({ metadata }: LoadBalancer, status: object, { client }: Context) {
  const patch = { metadata: { resourceVersion: metadata.resourceVersion }, status };
  return client.patch(LoadBalancers, metadata, patch, { subresource: "status" });
}
