import type { K0sConfig } from "#api/bootstrap-kinds";
import { type Cluster, type Machine, MachinePool } from "#capi/kinds";
import { findCondition } from "#kube/conditions";
import type { Kind, OwnerReference } from "#kube/object";
import { runsKubelet } from "./arguments.js";
import type { Role } from "./token.js";

/** A config, with what it is for. */
export interface Subject {
  kind: Kind<K0sConfig>;
  role: Role;
  config: K0sConfig;
  cluster: Cluster;
  /** Absent if the owner is a MachinePool. */
  machine?: Machine;
  ownerVersion?: string;
}

export const ownerOf = ({ metadata }: K0sConfig): OwnerReference | undefined =>
  metadata.ownerReferences?.find(
    ({ apiVersion, kind }) =>
      apiVersion.startsWith("cluster.x-k8s.io/") && (kind === "Machine" || kind === MachinePool.kind),
  );

export const isInitialized = (cluster: Cluster | undefined): boolean =>
  findCondition(cluster, "ControlPlaneInitialized")?.status === "True";

/** Whether the data may have reached a machine. A move or a restore drops the status, but not the Machine's spec. */
export const isPublished = ({ config, machine }: Subject): boolean =>
  config.status?.dataSecretName !== undefined || machine?.spec.bootstrap?.dataSecretName === config.metadata.name;

/** Whether the machine has no more use for its token. A controller with no kubelet never gets a Node. */
export function hasArrived({ role, config, machine }: Subject): boolean {
  if (machine?.status?.nodeRef) return true;
  return role === "controller" && !runsKubelet(config.spec?.args) && Boolean(machine?.spec.providerID);
}
