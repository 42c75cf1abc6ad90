import { type Condition, someOf, type Verdict } from "#kube/conditions";
import type { Share } from "#runtime/status";
import { SITE_LABEL } from "#sites/kinds";
import type { SiteWorkload } from "#sites/workload";
import { type Child, MANAGER, stallsOf } from "./children.js";
import { childName, WORKLOAD_KEY, workloadLabel } from "./names.js";
import type { Problem } from "./problem.js";

const MOST_FAILURES = 10;
const MOST_BEHIND = 3;
const MAX_CAUSE = 300;
const STALLED = "Stalled";

/** How things stand at one site. */
export interface Outcome {
  site: string;
  selected: boolean;
  /** The Site has no member, so its pods cannot be scheduled. */
  empty?: boolean;
  problem?: Problem;
  /** Its Deployment or StatefulSet. */
  child?: Child;
}

interface Progress {
  site: string;
  empty?: boolean;
  ready: boolean;
  updated: boolean;
  /** Its child says that it cannot go on. */
  stalled?: boolean;
  words: string;
}

function progressOf({ site, child, problem, empty }: Outcome): Progress {
  if (!child || child.metadata.deletionTimestamp) return { site, ready: false, updated: false, words: "no pods yet" };
  const wanted = child.spec.replicas ?? 1;
  const { observedGeneration, replicas = 0, updatedReplicas = 0, availableReplicas = 0 } = child.status ?? {};
  const ready = availableReplicas >= wanted;
  const seen = observedGeneration === child.metadata.generation;
  const updated = !problem && seen && updatedReplicas >= Math.max(wanted, replicas);
  const counted = { site, ready, updated };
  if (empty) return { ...counted, empty, words: "the site has no node" };
  const [stall] = seen ? stallsOf(child) : [];
  if (!stall) return { ...counted, words: ready ? "updating" : "pods unavailable" };
  const words = [stall.reason, stall.message?.slice(0, MAX_CAUSE)].filter(Boolean).join(": ");
  return { ...counted, stalled: true, words };
}

export function summarize(workload: SiteWorkload, outcomes: Outcome[]): Share<SiteWorkload> {
  const { metadata, spec } = workload;
  const sorted = outcomes.toSorted((a, b) => (a.site < b.site ? -1 : 1));
  const sites = sorted.filter(({ selected }) => selected).map(progressOf);
  const failures = sorted.flatMap(({ site, problem }) =>
    problem ? [{ site, reason: problem.reason, message: problem.message }] : [],
  );
  const names = new Set(sites.map(({ site }) => site));
  const unmatched = [...new Set(spec.overrides?.flatMap(({ sites = [] }) => sites))].filter((name) => !names.has(name));

  const [first] = failures;
  const note = unmatched.length > 0 ? ` Overrides name sites that are not selected: ${someOf(unmatched, ", ")}.` : "";
  const Synced: Verdict = first
    ? {
        ok: false,
        reason: first.reason,
        message: `${someOf(
          failures.map(({ site }) => site),
          ", ",
          1,
        )}: ${first.message}`,
      }
    : { ok: true, reason: "Synced", message: `Every selected site has the current spec.${note}` };
  return {
    manager: MANAGER,
    fields: {
      observedGeneration: metadata.generation,
      sites: sites.length,
      readySites: sites.filter(({ ready }) => ready).length,
      updatedSites: sites.filter(({ updated }) => updated).length,
      failedSites: failures.length,
      failures: first && failures.slice(0, MOST_FAILURES),
    },
    verdicts: { Synced, Ready: first ? Synced : readiness(workload, sites) },
  };
}

const urgencyOf = ({ stalled, empty }: Progress) => (stalled ? 2 : empty ? 0 : 1);

function readiness({ metadata: { name, namespace }, spec }: SiteWorkload, sites: Progress[]): Verdict {
  if (sites.length === 0) {
    const message =
      "spec.siteSelector matches no Site's metadata.labels. Whoever may list Sites sees them with: kubectl get bsite --show-labels";
    return { ok: false, reason: "NoSites", message };
  }
  const behind = sites.filter(({ ready, updated }) => !ready || !updated).sort((a, b) => urgencyOf(b) - urgencyOf(a));
  const [first] = behind;
  if (!first) return { ok: true, reason: "Ready", message: "Every site's pods are updated and available." };

  // Why a pod could not be made at all is told on what makes it.
  const [kind, maker] = spec.statefulSet ? ["StatefulSet", "statefulsets"] : ["Deployment", "replicasets"];
  const member = `${SITE_LABEL}=${first.site}`;
  const next = first.empty
    ? `To give ${first.site} a node: kubectl label node NODE ${member}`
    : `To see why at ${first.site}: kubectl describe ${maker},pods -n ${namespace} -l ${WORKLOAD_KEY}=${workloadLabel(name)},${member} --show-events`;
  const named = behind.map(({ site, words }) => `${site} (${kind} ${childName(name, site)}: ${words})`);
  const message = `Waiting for ${someOf(named, ", ", MOST_BEHIND)}. ${next}`;
  return { ok: false, reason: first.stalled ? STALLED : "Progressing", message };
}

/** Whether a condition deserves an Event. */
export const isFault = ({ type, status, reason }: Condition): boolean =>
  type === "Synced" ? status === "False" : reason === STALLED;
