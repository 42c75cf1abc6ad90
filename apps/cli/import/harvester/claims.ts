import type { VirtualMachineNetworkConfig as Claim, Nic } from "#api/kinds";
import { keyOf, qualify } from "#kube/object";
import { MANAGED_LABEL } from "#kubevirt/annotations";
import type { Machine } from "#kubevirt/machine";
import { IMPORTED_FROM } from "../marks.js";
import { Refusal } from "../writer.js";
import { type Holdings, usableMac, type Warn } from "./holdings.js";
import type { HarvesterClaim } from "./kinds.js";

/** The networks being imported. */
type Networks = ReadonlyMap<string, Holdings>;

export const isImported = ({ metadata }: { metadata: Claim["metadata"] }): boolean =>
  metadata.labels?.[IMPORTED_FROM] === "harvester";

/** A claim's NICs on the networks being imported, each pinned to the address that it has. */
export function pinnedNics(
  { metadata, spec, status }: HarvesterClaim,
  networks: Networks,
  pooled: Set<string>,
  warn: Warn,
): Nic[] {
  const subject = `claim ${keyOf(metadata)}`;
  if (!spec?.networkConfigs?.length) warn(subject, "it is left out, as it has no NIC");
  return (spec?.networkConfigs ?? []).flatMap((nic) => {
    const networkName = qualify(nic.networkName, metadata.namespace);
    const holdings = networks.get(networkName);
    if (!holdings) {
      if (!pooled.has(networkName))
        warn(subject, `its NIC on ${networkName} is left out, as no pool is imported there`);
      return [];
    }
    const macAddress = usableMac(nic.macAddress);
    if (!macAddress) {
      warn(subject, `${JSON.stringify(nic.macAddress)} is not a unicast MAC, so that NIC is left out`);
      return [];
    }
    const held = holdings.addressOf.get(macAddress);
    const last = status?.networkConfigs?.find(
      (shown) => spec?.paused && shown.networkName === nic.networkName && usableMac(shown.macAddress) === macAddress,
    );
    const wish = held ? undefined : last?.allocatedIPAddress || nic.ipAddress || undefined;
    const granted = wish && holdings.isFree(wish) ? wish : undefined;
    if (wish && !granted) warn(subject, `${macAddress} asks for ${wish}, which is not free; it gets a new address`);
    return { networkName, macAddress, ipAddress: held ?? granted };
  });
}

/**
 * The NICs with the names that the VM gives them. Undefined if the VM disagrees on one: the controller would then
 * drop that NIC or change its address, so the claim must not be kept in step.
 */
export function namedAsIn(machine: Machine, nics: Nic[]): Nic[] | undefined {
  const named = nics.flatMap((nic) => {
    const own = machine.nics.find(({ network, mac }) => network === nic.networkName && mac === nic.macAddress);
    const ipAddress = nic.ipAddress ?? own?.ipAddress;
    const agrees = own && !own.optedOut && (own.ipAddress ?? ipAddress) === ipAddress;
    return agrees ? { ...nic, interfaceName: own.name } : [];
  });
  return named.length === nics.length ? named : undefined;
}

export interface Copy {
  source: HarvesterClaim;
  nics: Nic[];
  managed: boolean;
}

const elsewhere = ({ metadata, spec }: Claim, networks: Networks) =>
  (spec.networkConfigs ?? []).filter(({ networkName }) => !networks.has(qualify(networkName, metadata.namespace)));

/** berth's claim as it should be. NICs on other networks stay as they are. */
export function merged({ source, nics, managed }: Copy, existing: Claim | undefined, networks: Networks): Claim {
  const { name, namespace } = source.metadata;
  const { [MANAGED_LABEL]: wasManaged, ...labels } = existing?.metadata.labels ?? {};
  if (existing && !isImported(existing) && wasManaged !== "true")
    throw new Refusal("berth has a claim of that name that was made by hand; delete it and import again");

  const before = existing?.spec.networkConfigs ?? [];
  const others = existing ? elsewhere(existing, networks) : [];
  // The controller adds the VM's NICs that Harvester has yet to see, and keeps them in the VM's order.
  const isCopied = ({ interfaceName }: Nic) => nics.some((nic) => nic.interfaceName === interfaceName);
  const unseen = managed ? before.filter((nic) => nic.interfaceName && !others.includes(nic) && !isCopied(nic)) : [];
  const place = ({ macAddress }: Nic) => before.findIndex((nic) => nic.macAddress === macAddress);
  return {
    metadata: {
      ...(existing?.metadata ?? { name, namespace }),
      labels: { ...labels, [IMPORTED_FROM]: "harvester", ...(managed && { [MANAGED_LABEL]: "true" }) },
    },
    spec: {
      ...existing?.spec,
      vmName: managed ? name : source.spec?.vmName || name,
      paused: source.spec?.paused || undefined,
      networkConfigs: [...others, ...nics, ...unseen].sort((a, b) => place(a) - place(b)),
    },
  };
}

/** An earlier copy without the NICs that Harvester no longer has. Undefined if nothing is left of it. */
export function pruned(existing: Claim, networks: Networks): Claim | undefined {
  const networkConfigs = elsewhere(existing, networks);
  return networkConfigs.length > 0 ? { ...existing, spec: { ...existing.spec, networkConfigs } } : undefined;
}
