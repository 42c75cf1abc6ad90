import { identityOf, pickKeys } from "#kube/object";
import { isFinished, isMirror, MIRROR_ANNOTATION, Pod } from "#kube/pods";
import type { Watch } from "#runtime/feature";

/** On a held pod: the toleration as it was, in JSON. Not a label, which would reach selectors and network policy. */
export const SAVED_ANNOTATION = "berth.dev/held-toleration";

export const ScheduledPods: Watch<Pod> = {
  ...Pod,
  lazy: true,
  fieldSelector: "spec.nodeName!=",
  trim: (pod) => ({
    metadata: {
      ...identityOf(pod),
      annotations: pickKeys(pod.metadata.annotations, (key) => key === SAVED_ANNOTATION || key === MIRROR_ANNOTATION),
      ownerReferences: pod.metadata.ownerReferences?.filter(({ kind }) => kind === "DaemonSet"),
    },
    spec: { nodeName: pod.spec.nodeName, tolerations: pod.spec.tolerations },
    status: { phase: pod.status?.phase },
  }),
};

export const savedOn = ({ metadata }: Pod): string | undefined => metadata.annotations?.[SAVED_ANNOTATION];

/** DaemonSet and mirror pods are not moved to another node, and a finished pod has nothing to lose. */
export const isWorthHolding = (pod: Pod): boolean =>
  !pod.metadata.ownerReferences?.some(({ kind }) => kind === "DaemonSet") && !isMirror(pod) && !isFinished(pod);
