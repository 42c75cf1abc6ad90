import { GROUP } from "#api/kinds";
import { Deployment, StatefulSet } from "#kube/apps";
import { Service } from "#kube/networking";
import { appliedBy, controllerOf, identityOf, type KubeObject, pickKeys } from "#kube/object";
import type { Watch } from "#runtime/feature";
import { SITE_LABEL } from "#sites/kinds";
import { SiteWorkload } from "#sites/workload";
import { WORKLOAD_KEY } from "./names.js";

export const MANAGER = "berth-site-workload";
/** A hash of all that berth wants of the child. */
export const REVISION = "berth.dev/revision";
/** When the child's Site was made. */
export const SITE_CREATED = "berth.dev/site-created";

/** A Deployment, StatefulSet or Service. */
export interface Child extends KubeObject {
  spec: { replicas?: number; clusterIP?: string; [field: string]: unknown };
  status?: {
    observedGeneration?: number;
    replicas?: number;
    updatedReplicas?: number;
    availableReplicas?: number;
    conditions?: { type: string; status: string; reason?: string; message?: string }[];
  };
  /** In a trimmed child, the fields that berth applied and nobody has changed since. As JSON, which is smaller. */
  applied?: string;
}

export type ChildKind = Watch<Child>;

/** How a Deployment says that it is stuck, the more telling first. A StatefulSet has no such condition. */
export const stallsOf = ({ status }: Child) =>
  [
    status?.conditions?.find((one) => one.type === "ReplicaFailure" && one.status === "True"),
    status?.conditions?.find((one) => one.type === "Progressing" && one.status === "False"),
  ].filter((one) => one !== undefined);

export function trim(child: Child): Child {
  const { metadata, spec, status = {} } = child;
  const ours = (key: string) => key.startsWith(GROUP);
  return {
    metadata: {
      ...identityOf(child),
      generation: metadata.generation,
      ownerReferences: metadata.ownerReferences,
      labels: pickKeys(metadata.labels, ours),
      annotations: pickKeys(metadata.annotations, ours),
    },
    spec: { replicas: spec.replicas, clusterIP: spec.clusterIP },
    status: { ...status, conditions: stallsOf(child) },
    applied: JSON.stringify(appliedBy(MANAGER, child)?.fieldsV1),
  };
}

const labelled = { labelSelector: WORKLOAD_KEY, lazy: true, trim };
export const Deployments: ChildKind = { ...Deployment, ...labelled };
export const StatefulSets: ChildKind = { ...StatefulSet, ...labelled };
export const Services: ChildKind = { ...Service, ...labelled };
export const CHILD_KINDS = [Deployments, StatefulSets, Services];

/** For an object with the name of this site's children. It goes by names, since a restore keeps no UID. */
export function isOurs(child: Child, workload: string, site: string): boolean {
  const owner = controllerOf(child);
  if (owner)
    return owner.apiVersion.startsWith(`${GROUP}/`) && owner.kind === SiteWorkload.kind && owner.name === workload;
  return child.metadata.annotations?.[WORKLOAD_KEY] === workload && child.metadata.labels?.[SITE_LABEL] === site;
}
