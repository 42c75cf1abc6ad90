import { someOf, type Verdict } from "#kube/conditions";
import type { Share } from "#runtime/status";
import type { SiteWorkload } from "#sites/workload";
import { type Child, MANAGER } from "./children.js";
import type { Problem } from "./problem.js";

const MOST_FAILURES = 10;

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

function progressOf({ child, problem, empty }: Outcome): { ready: boolean; updated: boolean; words: string } {
  if (!child || child.metadata.deletionTimestamp) return { ready: false, updated: false, words: "no pods yet" };
  const wanted = child.spec.replicas ?? 1;
  const {
    observedGeneration,
    replicas = 0,
    updatedReplicas = 0,
    availableReplicas = 0,
    conditions,
  } = child.status ?? {};
  const ready = availableReplicas >= wanted;
  const seen = observedGeneration === child.metadata.generation;
  const updated = !problem && seen && updatedReplicas >= Math.max(wanted, replicas);
  const cause = conditions?.find(({ status }) => status === "True")?.message?.slice(0, 300);
  const lack = empty ? "the site has no node" : "pods unavailable";
  return { ready, updated, words: cause ?? (ready ? "updating" : lack) };
}

export function summarize({ metadata, spec }: SiteWorkload, outcomes: Outcome[]): Share<SiteWorkload> {
  const sorted = outcomes.toSorted((a, b) => (a.site < b.site ? -1 : 1));
  const sites = sorted.filter(({ selected }) => selected).map((one) => ({ site: one.site, ...progressOf(one) }));
  const failures = sorted.flatMap(({ site, problem }) =>
    problem ? [{ site, reason: problem.reason, message: problem.message }] : [],
  );
  const behind = sites
    .filter(({ ready, updated }) => !ready || !updated)
    .map(({ site, words }) => `${site} (${words})`);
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
    verdicts: { Synced, Ready: first ? Synced : readiness(sites.length, behind) },
  };
}

function readiness(sites: number, behind: string[]): Verdict {
  if (sites === 0) {
    const message =
      "spec.siteSelector matches no Site's metadata.labels. Whoever may list Sites sees them with: kubectl get bsite --show-labels";
    return { ok: false, reason: "NoSites", message };
  }
  return behind.length > 0
    ? { ok: false, reason: "Progressing", message: `Waiting for ${someOf(behind, ", ")}.` }
    : { ok: true, reason: "Ready", message: "Every site's pods are updated and available." };
}
