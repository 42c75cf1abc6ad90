// Cluster API's and KubeVirt's objects around a hosted cluster named `guest`.
import { CLUSTER_NAME_LABEL, Machine, MachineSet } from "#capi/kinds";
import type { Client } from "#kube/client";
import { timestamp } from "#kube/conditions";
import { Node, Secret } from "#kube/kinds";
import type { Service } from "#kube/networking";
import { type Metadata, ownedBy } from "#kube/object";
import { VirtualMachine } from "#kubevirt/kinds";

/** Annotations by their names under berth.dev/. */
export const berth = <T>(short: Record<string, T>): Record<string, T> =>
  Object.fromEntries(Object.entries(short).map(([key, value]) => [`berth.dev/${key}`, value]));

export const readiness = (status = "True", since = Date.now()) => ({
  conditions: [{ type: "Ready", status, lastTransitionTime: timestamp(since) }],
});

export const addNode = (guest: Client, name: string, metadata = {}, spec = {}): Promise<Node> =>
  guest.create(Node, { metadata: { name, ...metadata }, spec, status: readiness() });

/** Its Node and its VirtualMachine have its name. */
export async function addMachine(home: Client, metadata: Metadata, { spec = {}, status = {}, kind = Machine } = {}) {
  const { name } = metadata;
  const infrastructureRef = { apiGroup: "infrastructure.cluster.x-k8s.io", kind: "KubevirtMachine", name };
  const made = await home.create(kind, {
    metadata: { namespace: "default", ...metadata },
    spec: { clusterName: "guest", bootstrap: { dataSecretName: name }, infrastructureRef, ...spec },
  });
  const body = { status: { phase: "Running", nodeRef: { name }, ...status } };
  await home.patch(kind, made.metadata, body, { subresource: "status" });
}

/** Gives the owner references for its Machines. */
export async function addSet(home: Client, name: string, short: Record<string, string> = {}, namespace = "default") {
  const annotations = berth({ nodePoolCurrentConfigVersion: "v1", ...short });
  const set = { metadata: { namespace, name, annotations }, spec: { clusterName: "guest" } };
  return ownedBy(MachineSet, await home.create(MachineSet, set));
}

export const addPayload = (home: Client, set: string, version: string, namespace = "default"): Promise<Secret> =>
  home.create(Secret, {
    metadata: { namespace, name: `token-${set}-${version}` },
    data: { payload: btoa(`secret of ${version}`) },
  });

export function addVm(infra: Client, name: string, ports: object[] = [], namespace = "default") {
  const interfaces = [{ name: "default", ports }];
  const spec = { template: { spec: { domain: { devices: { interfaces } } } } };
  return infra.create(VirtualMachine, { metadata: { namespace, name }, spec });
}

export const tenantService = (name: string, namespace = "default"): Service => ({
  metadata: {
    namespace,
    name,
    labels: { "cluster.x-k8s.io/tenant-service-name": name, [CLUSTER_NAME_LABEL]: "guest" },
  },
  spec: { ports: [{ name: "http", port: 80, targetPort: 30_080 }] },
});

export const internalIPs = (...all: string[]) => ({
  addresses: all.map((address) => ({ type: "InternalIP", address })),
});
