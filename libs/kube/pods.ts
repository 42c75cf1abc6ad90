import type { V1NodeAffinity, V1Taint, V1Toleration } from "@kubernetes/client-node";
import type { Kind, KubeObject } from "./object.js";

/** On the API server's copy of a static pod. */
export const MIRROR_ANNOTATION = "kubernetes.io/config.mirror";

interface Cause {
  reason?: string;
  message?: string;
}

export interface ContainerStatus {
  name: string;
  ready?: boolean;
  restartCount?: number;
  state?: { waiting?: Cause; running?: { startedAt?: string }; terminated?: { exitCode: number } };
  lastState?: { terminated?: { exitCode: number } };
}

/** The fields that berth reads. Each cache keeps only some. */
export interface Pod extends KubeObject {
  spec: { nodeName?: string; affinity?: { nodeAffinity?: V1NodeAffinity }; tolerations?: V1Toleration[] };
  status?: Cause & {
    phase?: string;
    conditions?: (Cause & { type: string; status: string; lastTransitionTime?: string })[];
    initContainerStatuses?: ContainerStatus[];
    containerStatuses?: ContainerStatus[];
  };
}

export const Pod: Kind<Pod> = { apiVersion: "v1", kind: "Pod", plural: "pods", namespaced: true };

export const isMirror = ({ metadata }: Pod): boolean => metadata.annotations?.[MIRROR_ANNOTATION] !== undefined;

export const isFinished = ({ status }: Pod): boolean => status?.phase === "Succeeded" || status?.phase === "Failed";

export const tolerates = ({ key, effect, operator, value = "" }: V1Toleration, taint: V1Taint): boolean =>
  (!key || key === taint.key) &&
  (!effect || effect === taint.effect) &&
  (operator === "Exists" || value === (taint.value ?? ""));
