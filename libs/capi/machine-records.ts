import { IPPool, VirtualMachineNetworkConfig } from "#api/kinds";
import { MultiIndex } from "#kube/multi-index";
import { keyOf } from "#kube/object";
import type { Context, Service } from "#runtime/feature";
import { IPAddress, IPAddressClaim } from "./ipam.js";
import { Machine } from "./kinds.js";

export const clusterOf = ({ metadata, spec }: Machine): string => `${metadata.namespace}/${spec.clusterName}`;

/** The names that a provider gives to the VM or the host of a Machine. */
export const namesOf = ({ metadata, spec }: Machine): string[] => [
  ...new Set([metadata.name, spec.infrastructureRef?.name ?? metadata.name]),
];

/** What its infrastructure provider says of it: addresses and host names. */
export const reportedFor = ({ status }: Machine): string[] => (status?.addresses ?? []).map(({ address }) => address);

const owner = (namespace: string | undefined, kind: string, name: string) => `${kind} ${namespace}/${name}`;

/** How claims and reservations refer to a Machine. A claim counts only in the Machine's own namespace. */
function referencesTo(machine: Machine): string[] {
  const { namespace, name } = machine.metadata;
  const infrastructure = machine.spec.infrastructureRef;
  return [
    owner(namespace, Machine.kind, name),
    // The vSphere provider's claims belong to a third object, which has the Machine's name.
    owner(namespace, "VSphereVM", name),
    ...(infrastructure ? [owner(namespace, infrastructure.kind, infrastructure.name)] : []),
    ...namesOf(machine).map((vm) => owner(namespace, "VM", vm)),
    ...reportedFor(machine),
  ];
}

/** `now` is undefined for a deletion. */
type MachineListener = (key: string, now: Machine | undefined, before: Machine | undefined) => void;

/** Joins Machines to the addresses that were given out for them. */
export class MachineRecords {
  private readonly clusters = new MultiIndex();
  private readonly machines = new MultiIndex();
  private readonly addressClaims = new MultiIndex();
  private readonly addresses = new MultiIndex();
  private readonly vmClaims = new MultiIndex();
  private readonly reservations = new MultiIndex();
  private readonly listeners: MachineListener[] = [];

  constructor(private readonly context: Context) {
    context.on(IPAddressClaim, (key, now) => {
      const owners = now?.metadata.ownerReferences ?? [];
      const terms = owners.map(({ kind, name }) => owner(now?.metadata.namespace, kind, name));
      this.touch(this.addressClaims.set(key, terms));
    });
    context.on(IPAddress, (key, now) => {
      const claim = now && keyOf({ namespace: now.metadata.namespace, name: now.spec.claimRef.name });
      for (const changed of this.addresses.set(key, claim ? [claim] : []))
        this.touch(this.addressClaims.termsOf(changed));
    });
    context.on(VirtualMachineNetworkConfig, (key, now) =>
      this.touch(this.vmClaims.set(key, now ? [owner(now.metadata.namespace, "VM", vmNameOf(now))] : [])),
    );
    context.on(IPPool, (key, now, before) => {
      if (now?.metadata.generation === before?.metadata.generation) return;
      const reserved = now?.spec.ipv4Config.reservations?.map(({ address }) => address);
      this.touch(this.reservations.set(key, reserved ?? []));
    });
    context.on(Machine, (key, now, before) => {
      this.clusters.set(key, now ? [clusterOf(now)] : []);
      this.machines.set(key, now ? referencesTo(now) : []);
      for (const listener of this.listeners) listener(key, now, before);
    });
  }

  /** Calls `listener` for each Machine there is, then whenever one changes, or its addresses may have. */
  onChange(listener: MachineListener): void {
    this.listeners.push(listener);
    for (const machine of this.context.cache(Machine).values()) listener(keyOf(machine.metadata), machine, undefined);
  }

  inCluster(cluster: string): Machine[] {
    return [...this.clusters.having(cluster)].flatMap((key) => this.context.cache(Machine).get(key) ?? []);
  }

  /** The addresses of its claims, of both kinds. */
  claimedBy(machine: Machine): string[] {
    const { cache } = this.context;
    const references = referencesTo(machine);
    return [
      ...this.addresses
        .withAny(this.addressClaims.withAny(references))
        .flatMap((key) => cache(IPAddress).get(key)?.spec.address ?? []),
      ...this.vmClaims.withAny(references).flatMap((key) => addressesOf(cache(VirtualMachineNetworkConfig).get(key))),
    ];
  }

  /** Those of its reported addresses that a pool reserves, and that therefore stay with one machine. */
  reservedFor(machine: Machine): string[] {
    return reportedFor(machine).filter((address) => this.reservations.having(address).size > 0);
  }

  private touch(references: readonly string[]): void {
    for (const key of this.machines.withAny(references)) {
      const machine = this.context.cache(Machine).get(key);
      for (const listener of this.listeners) listener(key, machine, machine);
    }
  }
}

export const vmNameOf = ({ metadata, spec }: VirtualMachineNetworkConfig): string => spec.vmName || metadata.name;

export const addressesOf = (claim: VirtualMachineNetworkConfig | undefined): string[] =>
  (claim?.status?.networkConfigs ?? []).flatMap(({ allocatedIPAddress }) => allocatedIPAddress || []);

export const machineRecords: Service<MachineRecords> = {
  name: "machine-records",
  watches: [
    IPPool,
    VirtualMachineNetworkConfig,
    ...[Machine, IPAddressClaim, IPAddress].map((kind) => ({ ...kind, optional: true })),
  ],
  permissions: [],
  start: (context) => new MachineRecords(context),
};
