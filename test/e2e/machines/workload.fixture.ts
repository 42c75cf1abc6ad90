import { Cluster, Machine } from "#capi/kinds";
import { Event, Secret } from "#kube/kinds";
import { kubeconfigOf } from "../../harness/bootstrap.js";

export const GROUP_VERSION = "cluster.x-k8s.io/v1beta2";

/** The Secret in which Cluster API keeps a workload cluster's credentials: by default, its administrator's. */
export function kubeconfigSecret(name, api, options = {}, user = {}) {
  const data = { value: btoa(kubeconfigOf(api, options, user)) };
  return { apiVersion: "v1", kind: Secret.kind, metadata: { name: `${name}-kubeconfig` }, data };
}

export const capiCluster = (name, spec = {}, annotations = {}) => ({
  apiVersion: GROUP_VERSION,
  kind: Cluster.kind,
  metadata: { name, annotations },
  spec: { paused: false, ...spec },
});

export const machine = (name, clusterName, spec = {}) => ({
  apiVersion: GROUP_VERSION,
  kind: Machine.kind,
  metadata: { name },
  spec: {
    clusterName,
    bootstrap: { dataSecretName: name },
    infrastructureRef: { apiGroup: "infrastructure.cluster.x-k8s.io", kind: "RemoteMachine", name: `${name}-host` },
    ...spec,
  },
});

export const setStatus = (cluster, kind, name, status) =>
  cluster.client.patch(kind, { namespace: "default", name }, { status }, { subresource: "status" });

export async function warningsOn({ client }, name) {
  const events = await client.list(Event, { fieldSelector: `involvedObject.name=${name}` });
  return events.map(({ reason, message }) => `${reason}: ${message}`);
}
