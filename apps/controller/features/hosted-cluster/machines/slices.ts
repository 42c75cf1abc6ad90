import { BlockList, isIP, SocketAddress } from "node:net";
import type { HostedCluster } from "#api/hosted-kinds";
import { digest, shorten } from "#api/names";
import { CLUSTER_NAME_LABEL, type Machine } from "#capi/kinds";
import { type EndpointSlice, SERVICE_NAME_LABEL, type Service } from "#kube/networking";
import { identityOf, keyOf, type KubeObject, ownedBy } from "#kube/object";
import { VirtualMachine } from "#kubevirt/kinds";
import type { Watch } from "#runtime/feature";
import { clusterNameOf } from "./roster.js";

export const MANAGED_BY = { label: "endpointslice.kubernetes.io/managed-by", value: "hosted-cluster.berth.dev" };
/** Several guests' machines may share a namespace. */
export const CLUSTER_LABEL = "berth.dev/hosted-cluster";
export const MACHINE_ANNOTATION = "berth.dev/machine";
const TENANT_SERVICE_LABEL = "cluster.x-k8s.io/tenant-service-name";

interface NamedPort {
  name?: string;
  port: number;
  protocol?: string;
}

export interface Vm extends KubeObject {
  spec?: { template?: { spec?: { domain?: { devices?: { interfaces?: { ports?: NamedPort[] }[] } } } } };
}

const portsOf = ({ spec }: Vm) =>
  spec?.template?.spec?.domain?.devices?.interfaces?.flatMap(({ ports }) => ports ?? []) ?? [];

export const Vms: Watch<Vm> = {
  ...VirtualMachine,
  local: true,
  trim(vm) {
    return {
      metadata: identityOf(vm),
      spec: { template: { spec: { domain: { devices: { interfaces: [{ ports: portsOf(vm) }] } } } } },
    };
  },
};

export const clusterLabelOf = ({ metadata }: HostedCluster): string => digest(keyOf(metadata));

/** Undefined unless the machines are KubeVirt's. */
export const infraNamespaceOf = ({ metadata, spec }: HostedCluster): string | undefined =>
  spec.platform?.type === "KubeVirt"
    ? (spec.platform.kubevirt?.credentials?.infraNamespace ?? metadata.namespace)
    : undefined;

export function leadsToMachines({ metadata: { name, labels = {} }, spec }: Service, cluster: HostedCluster): boolean {
  if (Object.keys(spec?.selector ?? {}).length > 0 || spec?.type === "ExternalName") return false;
  const id = cluster.spec.platform?.kubevirt?.generateID;
  return (
    (id !== undefined && name === `default-ingress-passthrough-service-${id}`) ||
    (TENANT_SERVICE_LABEL in labels && labels[CLUSTER_NAME_LABEL] === clusterNameOf(cluster))
  );
}

const UNUSABLE = { IPv4: new BlockList(), IPv6: new BlockList() };
for (const [network, prefix] of Object.entries({ "0.0.0.0": 8, "127.0.0.0": 8, "169.254.0.0": 16, "224.0.0.0": 3 }))
  UNUSABLE.IPv4.addSubnet(network, prefix);
for (const [network, prefix] of Object.entries({ "::": 96, "::ffff:0:0": 96, "fe80::": 10, "ff00::": 8 }))
  UNUSABLE.IPv6.addSubnet(network, prefix, "ipv6");

/** Only the first usable one: a machine also reports the addresses of its own overlay, which lead nowhere from outside. */
export function addressOf({ status }: Machine, addressType: keyof typeof UNUSABLE): string | undefined {
  const [version, family] = addressType === "IPv4" ? [4, "ipv4" as const] : [6, "ipv6" as const];
  const address = status?.addresses
    ?.flatMap(({ type, address }) => (type === "InternalIP" ? address.trim() : []))
    .find((text) => isIP(text) === version && !text.includes("%") && !UNUSABLE[addressType].check(text, family));
  return address && new SocketAddress({ address, family }).address;
}

/** The slices that lead from a Service to one Machine. A named target port is looked up among the VM's, as for a pod. */
export function slicesFor(
  cluster: HostedCluster,
  service: Service,
  machine: Machine,
  vm: Vm,
): { slices: EndpointSlice[]; problem?: string } {
  const unknown: string[] = [];
  const ports = (service.spec?.ports ?? []).flatMap(({ name = "", protocol = "TCP", port, targetPort = port }) => {
    if (typeof targetPort === "number") return { name, protocol, port: targetPort };
    const found = portsOf(vm).find((it) => it.name === targetPort && (it.protocol ?? "TCP") === protocol);
    if (!found) unknown.push(targetPort);
    return found ? { name, protocol, port: found.port } : [];
  });
  const ready = machine.status?.phase === "Running" && !machine.metadata.deletionTimestamp;
  const families = (["IPv4", "IPv6"] as const).filter((family) => service.spec?.ipFamilies?.includes(family));
  const slices = families.map((addressType): EndpointSlice => {
    const address = addressOf(machine, addressType);
    return {
      metadata: {
        namespace: service.metadata.namespace,
        name: `${shorten(`${service.metadata.name}-${machine.metadata.name}`, 248)}-${addressType.toLowerCase()}`,
        labels: {
          [SERVICE_NAME_LABEL]: service.metadata.name,
          [MANAGED_BY.label]: MANAGED_BY.value,
          [CLUSTER_LABEL]: clusterLabelOf(cluster),
        },
        annotations: { [MACHINE_ANNOTATION]: machine.metadata.name },
        ownerReferences: ownedBy(Vms, vm),
      },
      addressType,
      ports,
      endpoints: address ? [{ addresses: [address], conditions: { ready, serving: ready } }] : [],
    };
  });
  const remedy = "give the Service a number, or name the port on the VM's interface";
  return {
    slices,
    problem: unknown.length > 0 ? `the VM has no port named ${unknown.join(", ")}; ${remedy}` : undefined,
  };
}
