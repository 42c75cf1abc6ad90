import { findCondition } from "#kube/conditions";
import { ROLLED_OUT, StaticPodSet } from "#rollout/static-kinds";
import type { Cluster } from "#sandbox/cluster";
import { eventually } from "#sandbox/eventually";

/** A set whose pod has one container, `main`, and counts as working once it is Ready. */
export const staticPodSet = (name: string, container: object, spec: object = {}, podSpec: object = {}) => ({
  apiVersion: StaticPodSet.apiVersion,
  kind: StaticPodSet.kind,
  metadata: { name },
  spec: {
    minReadySeconds: 0,
    template: { spec: { containers: [{ name: "main", ...container }], ...podSpec } },
    ...spec,
  },
});

/** Waits until the set's present spec has this reason, and gives its status with the condition's message. */
export const rolloutReaches = (cluster: Cluster, name: string, reason: string) =>
  eventually(async () => {
    const set = await cluster.get(StaticPodSet, name);
    const condition = findCondition(set, ROLLED_OUT);
    if (condition?.reason !== reason || condition.observedGeneration !== set.metadata.generation)
      throw new Error(`${name} is not ${reason}: ${JSON.stringify(set.status)}`);
    return { ...set.status, message: condition.message };
  });
