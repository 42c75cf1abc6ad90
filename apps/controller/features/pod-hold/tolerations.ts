import type { V1Taint, V1Toleration } from "@kubernetes/client-node";
import { tolerates } from "#kube/pods";
import { sameJson } from "#kube/same";

/** The client declares a class, and what the API server sends is plain data. */
type Toleration = Pick<V1Toleration, keyof V1Toleration>;

export interface Tolerations {
  tolerations: Toleration[];
  /** The one whose seconds are cleared, as it was, in JSON. */
  saved?: string;
}

const UNREACHABLE: V1Taint = { key: "node.kubernetes.io/unreachable", effect: "NoExecute" };

function timeless(toleration: Toleration): Toleration {
  const copy = { ...toleration };
  delete copy.tolerationSeconds;
  return copy;
}

/** Kubernetes goes by the first toleration that matches a taint, and ignores the rest. */
const inForce = (tolerations: Toleration[], taint: V1Taint) =>
  tolerations.findIndex((toleration) => tolerates(toleration, taint));

function parseSaved(text: string): Toleration | undefined {
  try {
    const saved = JSON.parse(text) as Toleration;
    return Number.isSafeInteger(saved.tolerationSeconds) && saved.effect === "NoExecute" ? saved : undefined;
  } catch {
    return undefined;
  }
}

/** The tolerations as their owner wants them. Seconds that were set during the hold are the later word. */
export function restore({ tolerations, saved }: Tolerations): Tolerations {
  const original = saved === undefined ? undefined : parseSaved(saved);
  if (!original) return { tolerations };
  const at = tolerations.findIndex((toleration) => sameJson(timeless(toleration), timeless(original)));
  return { tolerations: tolerations.map((toleration, i) => (i === at ? { ...original, ...toleration } : toleration)) };
}

/** Tolerations that outlast any outage of a node with these taints, and that change nothing else. */
export function hold(now: Tolerations, taints: V1Taint[]): Tolerations {
  const { tolerations } = restore(now);
  const at = inForce(tolerations, UNREACHABLE);
  const original = tolerations[at];
  if (original?.tolerationSeconds === undefined) return { tolerations };
  // These would not survive being read as numbers and written back.
  if (tolerations.some(({ tolerationSeconds = 0 }) => !Number.isSafeInteger(tolerationSeconds))) return { tolerations };
  // A toleration without a key also times not-ready and every other taint, which must still evict.
  const timesAnother = taints.some(
    (taint) => taint.effect === "NoExecute" && taint.key !== UNREACHABLE.key && inForce(tolerations, taint) === at,
  );
  if (timesAnother) return { tolerations };
  return {
    tolerations: tolerations.map((toleration, i) => (i === at ? timeless(toleration) : toleration)),
    saved: JSON.stringify(original, Object.keys(original).sort()),
  };
}
