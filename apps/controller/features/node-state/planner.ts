import { type IPPool, NodeState, type ServedPool } from "#api/kinds";
import { AGENT_NIC } from "#api/names";
import type { Pool, Problem } from "#ipam/pool";
import type { Verdict } from "#kube/conditions";
import { Node } from "#kube/kinds";
import { keyOf } from "#kube/object";
import { sameJson } from "#kube/same";
import { matches } from "#kube/selector";
import type { Ledger } from "#ledger/ledger";
import { serverAddress } from "#ledger/pool-demands";
import { NetworkAttachmentDefinition, type Resolution, segmentOf } from "#multus/attachment";
import type { Context, Watch } from "#runtime/feature";
import type { Liveness } from "#runtime/liveness";
import { type Member, servedVerdict } from "./served.js";
import { portOn } from "./ports.js";
import { type Settings, settingsOf } from "./settings.js";
import { chooseSpeakers } from "./speakers.js";
import type { TimeServers } from "./time-servers.js";

/** Who serves one pool, and with what. */
export interface Plan {
  settings?: Settings;
  nodes: Set<string>;
  speakers: string[];
  served: Verdict;
  recheckMs?: number;
  /** Of the IPPool that it was made from. */
  generation?: number;
}

export interface Sources {
  context: Context;
  ledger: Ledger;
  liveness: Liveness;
  timeServers: TimeServers;
  noDhcp: boolean;
}

export const Attachment: Watch<NetworkAttachmentDefinition> = { ...NetworkAttachmentDefinition, optional: true };

const ZONE_LABEL = "topology.kubernetes.io/zone";

const unserved = (reason: string, message: string): Plan => ({
  nodes: new Set(),
  speakers: [],
  served: { ok: false, reason, message },
});

/** Undefined until the ledger has read the pool's network. `before` is the plan in force. */
export function planPool(object: IPPool, before: Plan | undefined, sources: Sources): Plan | undefined {
  const { spec } = object;
  if (sources.noDhcp)
    return unserved("DHCPDisabled", "The controller runs with --no-dhcp: addresses are allocated, but not served.");
  if (spec.dhcp === false)
    return unserved("DHCPDisabled", "spec.dhcp is false: addresses are allocated, but not served.");
  if (spec.paused) return unserved("Paused", "spec.paused is set. Remove it to answer DHCP again.");
  const found = sources.ledger.find(object);
  if (!found?.keeper.isCaughtUp) return undefined;
  const { pool, keeper } = found;

  const server = serverAddress(pool, keeper);
  if (pool.invalid || server === undefined) {
    // A bad edit must not take DHCP away from the machines that have it.
    if (before?.settings) {
      const warning = {
        reason: "OldSettings",
        message: "The settings from before the last edit stay in force: see the Ready condition.",
      };
      return assign(object, before.settings, before, [warning], sources);
    }
    return unserved(
      "PoolNotReady",
      pool.invalid
        ? "The pool is invalid: see the Ready condition."
        : "The pool has no serverIP yet: see the Ready condition.",
    );
  }
  const { segment, problem } = findSegment(pool, before, sources.context);
  if (!segment) return unserved(problem.reason, problem.message);

  const ntp = sources.timeServers.addressesFor(spec.ipv4Config.ntp ?? [], before?.settings?.ntp);
  const { settings, warnings } = settingsOf(pool, segment, server, ntp.addresses);
  if (problem) warnings.unshift(problem);
  if (ntp.unresolved.length > 0) {
    warnings.push({
      reason: "NTPUnresolved",
      message: `spec.ipv4Config.ntp: the controller cannot resolve ${ntp.unresolved.join(", ")}, which is left out. Correct the name, or give an address.`,
    });
  }
  return { ...assign(object, settings, before, warnings, sources), recheckMs: ntp.recheckMs };
}

/**
 * Running VMs stay plugged in when their attachment is deleted, so they go on being served there. A pool that never
 * had one is for the agents that name their own interface.
 */
function findSegment({ key, spec, network }: Pool, before: Plan | undefined, context: Context): Resolution {
  const found = segmentOf(spec, network, context.cache(Attachment).get(network));
  if (found.problem?.reason !== "AttachmentMissing") return found;
  if (!before?.settings || before.settings.interface === AGENT_NIC) {
    const willing = [...context.cache(NodeState).values()].some(
      ({ status }) => status?.nic && (status.onlyPools?.includes(key) ?? true),
    );
    return willing ? { segment: { interface: AGENT_NIC } } : found;
  }
  return { ...found, segment: { interface: before.settings.interface, vlan: before.settings.vlan } };
}

function assign(
  { metadata, spec }: IPPool,
  settings: Settings,
  before: Plan | undefined,
  warnings: Problem[],
  { context, liveness }: Sources,
): Plan {
  const members: Member[] = [];
  const leftOutBy: string[] = [];
  for (const {
    metadata: { name: node, labels },
  } of context.cache(Node).values()) {
    if (!matches(spec.nodeSelector, labels)) continue;
    const { segments, onlyPools, nic } = context.cache(NodeState).get(node)?.status ?? {};
    if (settings.interface === AGENT_NIC && !nic) continue;
    if (onlyPools && !onlyPools.includes(settings.name)) {
      leftOutBy.push(node);
      continue;
    }
    const port = portOn(settings, segments);
    const alive = liveness.isAlive(node);
    members.push({ node, zone: labels?.[ZONE_LABEL], alive, port, able: alive && port?.ready === true });
  }
  return {
    settings,
    nodes: new Set(members.map(({ node }) => node)),
    speakers: chooseSpeakers(keyOf(metadata), before?.speakers ?? [], members),
    served: servedVerdict(members, warnings, leftOutBy),
  };
}

/** The plans that an earlier leader left in the NodeStates, so that a restart changes nothing. */
export function plansInForce(states: Iterable<NodeState>): Map<string, Plan> {
  const plans = new Map<string, Plan>();
  for (const { metadata, spec } of states) {
    for (const { role, ...settings } of spec.pools ?? []) {
      const plan = plans.get(settings.name) ?? { ...unserved("Starting", ""), settings };
      plans.set(settings.name, plan);
      plan.nodes.add(metadata.name);
      if (role === "Primary") plan.speakers.unshift(metadata.name);
      if (role === "Secondary") plan.speakers.push(metadata.name);
    }
  }
  return plans;
}

/** One node's share of all plans. */
export function poolsFor(node: string, plans: Iterable<Plan>): ServedPool[] {
  const pools: ServedPool[] = [];
  for (const { settings, nodes, speakers } of plans) {
    if (settings && nodes.has(node))
      pools.push({
        ...settings,
        role: node === speakers[0] ? "Primary" : node === speakers[1] ? "Secondary" : "Standby",
      });
  }
  return pools.sort((a, b) => (a.name < b.name ? -1 : 1));
}

/** The nodes whose share differs between two plans. */
export function nodesAffected(before: Plan | undefined, now: Plan | undefined): string[] {
  const all = [...(before?.nodes ?? []), ...(now?.nodes ?? [])];
  if (!before || !now || !sameJson(before.settings, now.settings)) return all;
  const speakers = sameJson(before.speakers, now.speakers) ? [] : [...now.speakers, ...before.speakers];
  return [...speakers, ...all.filter((node) => before.nodes.has(node) !== now.nodes.has(node))];
}
