import type { V1Toleration } from "@kubernetes/client-node";
import { type KubeObject, pickKeys } from "#kube/object";
import type { Watch } from "#runtime/feature";

/** On a held pod: the toleration as it was, in JSON. Not a label, which would reach selectors and network policy. */
export const SAVED_ANNOTATION = "berth.dev/held-toleration";
const MIRROR_ANNOTATION = "kubernetes.io/config.mirror";

export interface Pod extends KubeObject {
  spec: { nodeName?: string; tolerations?: V1Toleration[] };
  status?: { phase?: string };
}

export const Pod: Watch<Pod> = {
  apiVersion: "v1",
  kind: "Pod",
  plural: "pods",
  namespaced: true,
  lazy: true,
  fieldSelector: "spec.nodeName!=",
  trim: ({ metadata, spec: { nodeName, tolerations }, status }) => ({
    metadata: {
      name: metadata.name,
      namespace: metadata.namespace,
      uid: metadata.uid,
      resourceVersion: metadata.resourceVersion,
      deletionTimestamp: metadata.deletionTimestamp,
      annotations: pickKeys(metadata.annotations, (key) => key === SAVED_ANNOTATION || key === MIRROR_ANNOTATION),
      ownerReferences: metadata.ownerReferences?.filter(({ kind }) => kind === "DaemonSet"),
    },
    spec: { nodeName, tolerations },
    status: { phase: status?.phase },
  }),
};

export const savedOn = ({ metadata }: Pod): string | undefined => metadata.annotations?.[SAVED_ANNOTATION];

/** DaemonSet and mirror pods are not moved to another node, and a finished pod has nothing to lose. */
export const isWorthHolding = ({ metadata, status }: Pod): boolean =>
  !metadata.ownerReferences?.some(({ kind }) => kind === "DaemonSet") &&
  metadata.annotations?.[MIRROR_ANNOTATION] === undefined &&
  status?.phase !== "Succeeded" &&
  status?.phase !== "Failed";
