import { type Kind, type KubeObject, type Metadata, pickKeys } from "#kube/object";
import { isRead } from "./annotations.js";

export interface InstanceSpec {
  hostname?: string;
  networks?: { name: string; multus?: { networkName: string } }[];
  domain?: { devices?: { interfaces?: { name: string; macAddress?: string; state?: string }[] } };
}

export interface VirtualMachine extends KubeObject {
  spec: { template?: { metadata?: Pick<Metadata, "annotations">; spec?: InstanceSpec } };
}

export interface VirtualMachineInstance extends KubeObject {
  spec: InstanceSpec;
  status?: { nodeName?: string; interfaces?: { name?: string; mac?: string }[] };
}

// A real VM is some kilobytes, of which berth reads a few hundred bytes.
const trimMetadata = ({ name, namespace, uid, resourceVersion, annotations }: Metadata): Metadata => ({
  name,
  namespace,
  uid,
  resourceVersion,
  annotations: pickKeys(annotations, isRead),
});

const trimSpec = ({ hostname, networks, domain }: InstanceSpec = {}): InstanceSpec => ({
  hostname,
  networks: networks?.filter(({ multus }) => multus),
  domain: {
    devices: {
      interfaces: domain?.devices?.interfaces?.map(({ name, macAddress, state }) => ({ name, macAddress, state })),
    },
  },
});

export const VirtualMachine: Kind<VirtualMachine> = {
  apiVersion: "kubevirt.io/v1",
  kind: "VirtualMachine",
  plural: "virtualmachines",
  namespaced: true,
  trim: ({ metadata, spec: { template } }) => ({
    metadata: trimMetadata(metadata),
    spec: {
      template: {
        metadata: { annotations: pickKeys(template?.metadata?.annotations, isRead) },
        spec: trimSpec(template?.spec),
      },
    },
  }),
};

export const VirtualMachineInstance: Kind<VirtualMachineInstance> = {
  apiVersion: "kubevirt.io/v1",
  kind: "VirtualMachineInstance",
  plural: "virtualmachineinstances",
  namespaced: true,
  trim: ({ metadata, spec, status }) => ({
    metadata: trimMetadata(metadata),
    spec: trimSpec(spec),
    status: { interfaces: status?.interfaces?.map(({ name, mac }) => ({ name, mac })) },
  }),
};
