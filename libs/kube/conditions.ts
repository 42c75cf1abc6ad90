export interface Condition {
  type: string;
  status: "True" | "False" | "Unknown";
  reason: string;
  message: string;
  observedGeneration?: number;
  lastTransitionTime: string;
}

export interface Verdict {
  ok: boolean;
  reason: string;
  message: string;
}

interface WithConditions {
  metadata: { generation?: number };
  status?: { conditions?: Condition[] };
}

const MAX_MESSAGE = 4096;

export function findCondition(object: WithConditions | undefined, type: string): Condition | undefined {
  return object?.status?.conditions?.find((condition) => condition.type === type);
}

/** Whether the controller has yet to write a condition for the object's present spec. */
export function isStale(object: WithConditions, type: string): boolean {
  const found = findCondition(object, type);
  return !found || found.observedGeneration !== object.metadata.generation;
}

/** The condition that `object` should carry. Its transition time moves only when its status does. */
export function condition(
  object: WithConditions,
  type: string,
  { ok, reason, message }: Verdict,
  now: number,
): Condition {
  const status = ok ? "True" : "False";
  const before = findCondition(object, type);
  return {
    type,
    status,
    reason,
    message: message.slice(0, MAX_MESSAGE),
    observedGeneration: object.metadata.generation,
    lastTransitionTime: before?.status === status ? before.lastTransitionTime : timestamp(now),
  };
}

/** RFC 3339 to the second, as Kubernetes writes it. */
export function timestamp(ms: number): string {
  return `${new Date(ms).toISOString().slice(0, 19)}Z`;
}

/** The first few items, and how many more there are, so that a message stays short. */
export function someOf(items: string[], separator = " ", most = 5): string {
  const more = items.length > most ? ` (and ${items.length - most} more)` : "";
  return items.slice(0, most).join(separator) + more;
}
