import { identityOf, pickKeys } from "#kube/object";
import type { ContainerStatus, Pod } from "#kube/pods";

export const HASH_LABEL = "controller-revision-hash";

const MAX_PROBLEM = 300;
const isOurs = (key: string) => key === HASH_LABEL || key.startsWith("berth.dev/");

const trimContainer = ({ name, ready, restartCount, state, lastState }: ContainerStatus): ContainerStatus => {
  const ended = state?.terminated ?? lastState?.terminated;
  return {
    name,
    ready,
    restartCount,
    state: { waiting: state?.waiting, running: state?.running },
    lastState: ended && { terminated: { exitCode: ended.exitCode } },
  };
};

/** Keeps what a rollout reads: where the pod is, its revision, and how it fares. */
export function trimForRollout(pod: Pod): Pod {
  const { metadata, spec, status } = pod;
  return {
    metadata: {
      ...identityOf(pod),
      labels: pickKeys(metadata.labels, isOurs),
      annotations: pickKeys(metadata.annotations, isOurs),
      ownerReferences: metadata.ownerReferences,
    },
    spec: spec.nodeName ? { nodeName: spec.nodeName } : { affinity: spec.affinity },
    status: {
      phase: status?.phase,
      message: status?.message,
      conditions: status?.conditions?.filter(({ type, reason }) => type === "Ready" || reason === "Unschedulable"),
      initContainerStatuses: status?.initContainerStatuses?.map(trimContainer),
      containerStatuses: status?.containerStatuses?.map(trimContainer),
    },
  };
}

/** When the pod will have been Ready for `seconds`. Infinity if it is not Ready. */
export function availableAt(pod: Pod | undefined, seconds: number): number {
  const ready = pod?.status?.conditions?.find(({ type }) => type === "Ready");
  if (ready?.status !== "True" || pod?.metadata.deletionTimestamp) return Infinity;
  // Without a wait, the node's clock need not be right.
  return seconds === 0 ? 0 : (Date.parse(ready.lastTransitionTime ?? "") || 0) + seconds * 1000;
}

const STARTING = new Set(["ContainerCreating", "PodInitializing"]);
const HOPELESS = new Set(["InvalidImageName", "ErrImageNeverPull", "CreateContainerConfigError"]);
const HOPELESS_RESTARTS = 3;

/** What keeps a pod from being Ready, if it is more than a slow start. Waiting will not mend a `hopeless` one. */
export function problemOf({ status }: Pod): { text: string; hopeless: boolean } | undefined {
  const problem = (text: string, hopeless: boolean) => ({ text: text.slice(0, MAX_PROBLEM), hopeless });
  if (status?.phase === "Failed") return problem(status.message ?? "the pod has failed", true);
  const unschedulable = status?.conditions?.find(({ reason }) => reason === "Unschedulable");
  if (unschedulable) return problem(unschedulable.message ?? "the pod cannot be scheduled", false);
  const containers = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
  for (const { name, restartCount = 0, state, lastState } of containers.filter(({ ready }) => !ready)) {
    const { reason, message } = state?.waiting ?? {};
    const exit = lastState?.terminated;
    if (exit && restartCount > 0)
      return problem(`container ${name} exited with code ${exit.exitCode}`, restartCount >= HOPELESS_RESTARTS);
    if (reason && !STARTING.has(reason))
      return problem([`container ${name}`, reason, message].filter(Boolean).join(": "), HOPELESS.has(reason));
  }
  return undefined;
}
