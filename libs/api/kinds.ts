// Only types come from the schemas, which keeps zod out of the agent.
import type { z } from "zod";
import { type Kind, type KubeObject, pickKeys } from "#kube/object";
import type { ipBlock } from "./schemas/ipblock.js";
import type { ipPool } from "./schemas/ippool.js";
import type { nodeState } from "./schemas/nodestate.js";
import type { vmNetworkConfig } from "./schemas/vmnetcfg.js";

export const GROUP = "berth.dev";
export const VERSION = "v1alpha1";
const apiVersion = `${GROUP}/${VERSION}`;

type Item<List extends unknown[] | undefined> = NonNullable<List>[number];

export type IPPool = KubeObject & z.infer<typeof ipPool>;
export type IPv4Config = IPPool["spec"]["ipv4Config"];
export type Boot = NonNullable<IPv4Config["boot"]>;
export type CustomOption = Item<IPv4Config["options"]>;
export const IPPool: Kind<IPPool> = { apiVersion, kind: "IPPool", plural: "ippools", namespaced: true };

export type VirtualMachineNetworkConfig = KubeObject & z.infer<typeof vmNetworkConfig>;
export type Nic = Item<VirtualMachineNetworkConfig["spec"]["networkConfigs"]>;
export type NicStatus = Item<NonNullable<VirtualMachineNetworkConfig["status"]>["networkConfigs"]>;
export const VirtualMachineNetworkConfig: Kind<VirtualMachineNetworkConfig> = {
  apiVersion,
  kind: "VirtualMachineNetworkConfig",
  plural: "virtualmachinenetworkconfigs",
  namespaced: true,
  trim: ({
    metadata: { name, namespace, uid, resourceVersion, generation, creationTimestamp, labels, annotations },
    spec,
    status,
  }) => ({
    metadata: {
      name,
      namespace,
      uid,
      resourceVersion,
      generation,
      creationTimestamp,
      labels,
      annotations: pickKeys(annotations, (key) => key.startsWith(GROUP)),
    },
    spec,
    status,
  }),
};

export type IPBlock = KubeObject & z.infer<typeof ipBlock>;
export type Entry = IPBlock["spec"]["entries"][string];
export const IPBlock: Kind<IPBlock> = { apiVersion, kind: "IPBlock", plural: "ipblocks", namespaced: true };

export type NodeState = KubeObject & z.infer<typeof nodeState>;
export type ServedPool = Item<NodeState["spec"]["pools"]>;
export type ProbeOrder = Item<NodeState["spec"]["probes"]>;
export type Hold = NonNullable<NodeState["spec"]["hold"]>;
export type NeighbourOrder = Item<NodeState["spec"]["neighbours"]>;
export type NeighbourReport = Item<NonNullable<NodeState["status"]>["neighbours"]>;
export type AnnounceOrder = Item<NodeState["spec"]["announce"]>;
export type AnnounceStatus = Item<NonNullable<NodeState["status"]>["announce"]>;
export type Findings = Item<NonNullable<NodeState["status"]>["findings"]>;
export type SegmentStatus = Item<NonNullable<NodeState["status"]>["segments"]>;
export type HostIdentity = NonNullable<NonNullable<NodeState["status"]>["identity"]>;
export type ProviderIDSource = NonNullable<NonNullable<NonNullable<NodeState["status"]>["providerID"]>["source"]>;
export const NodeState: Kind<NodeState> = { apiVersion, kind: "NodeState", plural: "nodestates", namespaced: false };
