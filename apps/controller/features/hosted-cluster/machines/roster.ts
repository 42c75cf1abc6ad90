import type { HostedCluster } from "#api/hosted-kinds";
import { Machine, MachineSet } from "#capi/kinds";
import { MultiIndex } from "#kube/multi-index";
import { keyOf, type Metadata, pickKeys } from "#kube/object";
import type { Context, Service, Watch } from "#runtime/feature";

const isOurs = (key: string) => key.includes("berth.dev");

export const OwnMachine: Watch<Machine> = {
  ...Machine,
  local: true,
  optional: true,
  trim({ metadata: whole, spec, status }) {
    const { managedFields: _, labels, annotations, ...metadata } = whole;
    const { clusterName, infrastructureRef, nodeDrainTimeout, deletion } = spec;
    return {
      metadata: { ...metadata, labels: pickKeys(labels, isOurs), annotations: pickKeys(annotations, isOurs) },
      spec: { clusterName, infrastructureRef, nodeDrainTimeout, deletion },
      status: { phase: status?.phase, addresses: status?.addresses, nodeRef: status?.nodeRef },
    };
  },
};

export const OwnMachineSet: Watch<MachineSet> = { ...MachineSet, local: true, optional: true };

export const clusterNameOf = ({ metadata, spec }: HostedCluster): string => spec.clusterName ?? metadata.name;

export const nodeNameOf = (machine: Machine | undefined): string | undefined => machine?.status?.nodeRef?.name;

export const setNameOf = (machine: Machine | undefined): string | undefined =>
  machine?.metadata.ownerReferences?.find(({ kind }) => kind === MachineSet.kind)?.name;

export const annotationOf = (object: { metadata: Metadata } | undefined, key: string): string | undefined =>
  object?.metadata.annotations?.[key]?.trim() || undefined;

/** Joins a cluster's Machines to its Nodes by `status.nodeRef` alone. What a Node says of itself, its kubelet wrote. */
export class Roster {
  private readonly byNode = new MultiIndex();
  private readonly bySet = new MultiIndex();

  constructor(private readonly context: Context) {
    context.on(OwnMachine, (key, now) => {
      this.byNode.set(key, [nodeNameOf(now) ?? []].flat());
      this.bySet.set(key, [setNameOf(now) ?? []].flat());
    });
  }

  named(cluster: HostedCluster, name: string): Machine | undefined {
    return this.among(cluster, [keyOf({ namespace: this.context.namespace, name })])[0];
  }

  /** Those that name the Node, and are not being deleted. */
  claimantsOf(cluster: HostedCluster, node: string): Machine[] {
    return this.among(cluster, this.byNode.having(node)).filter(({ metadata }) => !metadata.deletionTimestamp);
  }

  /** Undefined unless exactly one names the Node. */
  ofNode(cluster: HostedCluster, node: string): Machine | undefined {
    const claimants = this.claimantsOf(cluster, node);
    return claimants.length === 1 ? claimants[0] : undefined;
  }

  /** Without those that are being deleted. */
  inSet(cluster: HostedCluster, set: string): Machine[] {
    return this.among(cluster, this.bySet.having(set)).filter(({ metadata }) => !metadata.deletionTimestamp);
  }

  private among(cluster: HostedCluster, keys: Iterable<string>): Machine[] {
    const machines = this.context.cache(OwnMachine);
    return [...keys]
      .flatMap((key) => machines.get(key) ?? [])
      .filter(({ spec }) => spec.clusterName === clusterNameOf(cluster));
  }
}

export const machineRoster: Service<Roster> = {
  name: "machine-roster",
  watches: [OwnMachine],
  permissions: [],
  start: (context) => new Roster(context),
};
