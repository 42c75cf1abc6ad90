// Whose turn it is in a MachineSet's upgrade, and what to say of it.
import type { Machine, MachineSet } from "#capi/kinds";
import { someOf } from "#kube/conditions";
import type { Node } from "#kube/kinds";
import type { Pod } from "#kube/pods";
import { type Budget, type Member, planRollout } from "#rollout/plan";
import { problemOf } from "#rollout/pods";
import { parseBudget } from "#rollout/policy";
import { describePlan, isFault } from "#rollout/verdict";
import { isReady } from "#sites/kinds";
import { DRAIN_MESSAGE, DRAIN_STATE, isDrained } from "./drain.js";
import { annotationOf } from "./roster.js";
import { CURRENT_CONFIG, DESIRED_CONFIG, isDegraded, REASON, STATE, saysDone } from "./upgrade-step.js";
import { printable } from "../printable.js";
import type { Annotations } from "../work.js";

export const TARGET_VERSION = "berth.dev/nodePoolTargetConfigVersion";
export const CURRENT_VERSION = "berth.dev/nodePoolCurrentConfigVersion";
export const MAX_UNAVAILABLE = "berth.dev/nodePoolMaxUnavailable";
export const IN_PROGRESS = "berth.dev/nodePoolUpgradeInProgressTrue";
export const STOPPED = "berth.dev/nodePoolUpgradeInProgressFalse";
/** `VERSION:MACHINE,MACHINE`. It is written by compare-and-swap, so no stale cache or second leader can overspend. */
export const TURNS = "berth.dev/nodePoolUpgrading";

export const AT_REST: Annotations = { [TURNS]: undefined, [IN_PROGRESS]: undefined, [STOPPED]: undefined };

const VERSION = /^(?=.{1,63}$)[a-z0-9]+([-.][a-z0-9]+)*$/;
/** An upgrade may reboot its node, so one that goes offline keeps its place in the budget for this long. */
const REBOOT_MS = 900_000;
/** The turns must fit in an annotation. */
const MAX_AT_ONCE = 500;

export interface Turns {
  version: string;
  machines: Set<string>;
}

export function turnsOf(set: MachineSet | undefined): Turns | undefined {
  const [version = "", machines] = annotationOf(set, TURNS)?.split(":") ?? [];
  return machines && VERSION.test(version) ? { version, machines: new Set(machines.split(",")) } : undefined;
}

export interface Goal {
  version: string;
  budget: Budget;
}

/** Undefined if there is nothing to do. Setting the target back to the current version undoes an upgrade under way. */
export function goalOf(set: MachineSet): Goal | { problem: string } | undefined {
  const version = annotationOf(set, TARGET_VERSION);
  const isUnderWay = Object.keys(AT_REST).some((key) => annotationOf(set, key));
  if (!version || (version === annotationOf(set, CURRENT_VERSION) && !isUnderWay)) return undefined;
  const wrong = (key: string, rule: string) => ({ problem: `The annotation ${key} must be ${rule}.` });
  if (!VERSION.test(version)) return wrong(TARGET_VERSION, "at most 63 small letters, digits, dots and dashes");
  const budget = parseBudget(annotationOf(set, MAX_UNAVAILABLE) ?? 1);
  return budget ? { version, budget } : wrong(MAX_UNAVAILABLE, "a count from 1, or from 1% to 100%");
}

export interface Host {
  machine: Machine;
  node?: Node;
  pod?: Pod;
}

function failureOf({ machine, node }: Host, version: string, hasTurn: boolean): string | undefined {
  const heading = annotationOf(machine, DESIRED_CONFIG);
  // A failure on the way to another version must not bar the version that mends it.
  if (!node || (hasTurn ? heading !== version : (heading ?? version) !== version || !isReady(node))) return undefined;
  if (isDegraded(node)) return annotationOf(node, REASON) ?? "Degraded";
  return hasTurn && annotationOf(node, DRAIN_STATE) === "Failed" ? annotationOf(node, DRAIN_MESSAGE) : undefined;
}

function detailOf({ node, pod }: Host, version: string): string | undefined {
  if (!node) return "no Node";
  if (!isReady(node)) return "not Ready";
  const hasLeftDrained = saysDone(node, version) && isDrained(node);
  return annotationOf(node, DRAIN_MESSAGE) ?? (hasLeftDrained ? "not uncordoned" : pod && problemOf(pod)?.text);
}

export interface Decision {
  annotations: Annotations;
  /** Whether any Machine has a turn. */
  hasTurns: boolean;
  problem?: string;
  /** When a node that is offline will stop counting against the budget. */
  recheckAt: number;
}

export function planUpgrade(set: MachineSet, { version, budget }: Goal, hosts: Host[], now: number): Decision {
  const before = turnsOf(set)?.machines;
  const turns = new Set<string>();
  let recheckAt = Infinity;
  let updated = 0;
  const members = hosts.map((host): Member => {
    const { machine, node } = host;
    const { name } = machine.metadata;
    // A Machine that berth has never touched was made with its set's version.
    const untouched = annotationOf(machine, DESIRED_CONFIG) ? undefined : annotationOf(set, CURRENT_VERSION);
    const isUpdated = (annotationOf(machine, CURRENT_CONFIG) ?? untouched) === version;
    const hasTurn = !isUpdated && before?.has(name) === true;
    const ready = node !== undefined && isReady(node);
    const backBy = Date.parse(node?.status?.conditions?.[0]?.lastTransitionTime ?? "") + REBOOT_MS;
    const isRebooting = hasTurn && !ready && backBy > now;
    const failure = failureOf(host, version, hasTurn);
    const detail = failure ?? detailOf(host, version);
    if (isRebooting) recheckAt = Math.min(recheckAt, backBy);
    if (hasTurn) turns.add(name);
    if (isUpdated) updated++;
    return {
      name,
      online: ready || isRebooting,
      progress: failure ? "Failed" : isUpdated ? "Updated" : hasTurn ? "Updating" : "Outdated",
      down: node !== undefined && isDrained(node),
      approved: true,
      detail: detail && printable(detail),
    };
  });

  const unbounded = planRollout(members, budget);
  const plan = unbounded.limit > MAX_AT_ONCE ? planRollout(members, { nodes: MAX_AT_ONCE }) : unbounded;
  const verdict = describePlan(plan);
  if (verdict.ok && updated === hosts.length)
    return { annotations: { ...AT_REST, [CURRENT_VERSION]: version }, hasTurns: false, recheckAt };

  for (const name of plan.next) turns.add(name);
  const failed = someOf(
    plan.states.Failed.map(({ name, detail }) => `${name} (${detail})`),
    ", ",
  );
  const halt = `Failed on ${failed}. Mend the cause and remove ${STATE} from a Degraded Node, or set another target.`;
  const message = `${updated} of ${hosts.length} Machines are at ${version}. ${failed ? halt : verdict.message}`;
  const problem = isFault(verdict) ? message : undefined;
  return {
    annotations: {
      [TURNS]: turns.size > 0 ? `${version}:${[...turns].sort().join()}` : undefined,
      [IN_PROGRESS]: problem ? undefined : message,
      [STOPPED]: problem,
    },
    hasTurns: turns.size > 0,
    problem,
    recheckAt,
  };
}
