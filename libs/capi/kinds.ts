// Cluster API's core kinds, with the fields that berth reads. Each is served as v1beta2, or as v1beta1 before 1.11.
import type { Condition } from "#kube/conditions";
import type { Kind, KubeObject } from "#kube/object";

export const CLUSTER_NAME_LABEL = "cluster.x-k8s.io/cluster-name";
export const CONTROL_PLANE_LABEL = "cluster.x-k8s.io/control-plane";
/** On a Node: its Machine, as the bootstrap data told the kubelet. */
export const MACHINE_NAME_LABEL = "k0smotron.io/machine-name";
const PAUSED_ANNOTATION = "cluster.x-k8s.io/paused";

export const capiKind = <T extends KubeObject>(group: string, kind: string, plural: string): Kind<T> => ({
  apiVersion: `${group}/v1beta2`,
  olderVersions: [`${group}/v1beta1`],
  kind,
  plural,
  namespaced: true,
});

export interface Cluster extends KubeObject {
  spec?: { paused?: boolean; controlPlaneEndpoint?: { host?: string; port?: number } };
  status?: { conditions?: Condition[] };
}

export const Cluster = capiKind<Cluster>("cluster.x-k8s.io", "Cluster", "clusters");

export interface Machine extends KubeObject {
  spec: {
    clusterName: string;
    version?: string;
    providerID?: string;
    /** In v1beta1, as a Go duration. */
    nodeDrainTimeout?: string;
    deletion?: { nodeDrainTimeoutSeconds?: number };
    bootstrap?: {
      dataSecretName?: string;
      configRef?: { apiGroup?: string; apiVersion?: string; kind: string; name: string };
    };
    infrastructureRef?: { apiGroup?: string; apiVersion?: string; kind: string; name: string };
  };
  status?: {
    phase?: string;
    addresses?: { type: string; address: string }[];
    nodeRef?: { name: string };
    conditions?: Condition[];
  };
}

export const Machine = capiKind<Machine>("cluster.x-k8s.io", "Machine", "machines");

export interface MachineSet extends KubeObject {
  spec: { clusterName: string };
}

export const MachineSet = capiKind<MachineSet>("cluster.x-k8s.io", "MachineSet", "machinesets");

export interface MachinePool extends KubeObject {
  spec: { clusterName: string; template?: { spec?: { version?: string } } };
}

export const MachinePool = capiKind<MachinePool>("cluster.x-k8s.io", "MachinePool", "machinepools");

/** Whether an object, or its Cluster, asks controllers to leave it alone. */
export function isPaused(object: KubeObject, cluster: Cluster | undefined): boolean {
  return (
    cluster?.spec?.paused === true ||
    [object, cluster].some((it) => it?.metadata.annotations?.[PAUSED_ANNOTATION] !== undefined)
  );
}
