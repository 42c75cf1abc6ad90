import type { Order, Report } from "#rollout/static-kinds";

const MAX_MESSAGE = 1024;

export interface Manifest {
  attempt: string;
  manifest: string;
}

/** What the agent keeps for one set. The kubelet's file follows from it, and is written only after it is saved. */
export interface PodRecord {
  /** The last manifest that worked. */
  good?: Manifest;
  trial?: NonNullable<Order["install"]>;
  failed?: Report["failed"];
}

export const wantedBy = ({ trial, good }: PodRecord): Manifest | undefined => trial ?? good;

export const rolledBack = ({ good, trial }: PodRecord, message: string): PodRecord => ({
  good,
  failed: trial && { attempt: trial.attempt, message: message.slice(0, MAX_MESSAGE) },
});

/** The record after an order. Without one nothing changes: a NodeState that is lost takes no pod with it. */
export function obey(before: PodRecord, order: Order | undefined): PodRecord {
  const { verdict, install, remove } = order ?? {};
  if (remove) return {};
  let record = before;
  const { trial } = record;
  if (trial && verdict?.attempt === trial.attempt) {
    const { attempt, manifest } = trial;
    record = verdict.failure ? rolledBack(record, verdict.failure) : { good: { attempt, manifest } };
  }
  const known = [wantedBy(record)?.attempt, record.failed?.attempt];
  return install && !known.includes(install.attempt) ? { good: record.good, trial: install } : record;
}

export function reportOf(
  name: string,
  record: PodRecord,
  { removed, overdue, problem }: { removed: boolean; overdue: boolean; problem?: string },
): Report {
  const settled = record.good ? "Installed" : removed && !problem ? "Removed" : "Absent";
  return {
    name,
    state: record.trial ? (overdue ? "Overdue" : "Trying") : settled,
    attempt: wantedBy(record)?.attempt,
    failed: record.failed,
    problem: problem?.slice(0, MAX_MESSAGE),
  };
}

export function parseRecord(data: unknown): PodRecord {
  const record = data as PodRecord;
  for (const one of [record.good, record.trial])
    if (one !== undefined && (typeof one.attempt !== "string" || typeof one.manifest !== "string"))
      throw new Error("a manifest is malformed");
  return record;
}
