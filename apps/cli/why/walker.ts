import { VirtualMachineNetworkConfig as Claim, IPBlock, IPPool } from "#api/kinds";
import { AGENT_LEASE_LABEL } from "#api/names";
import type { Address } from "#ipam/address";
import type { Demand } from "#ipam/demand";
import { isHeld } from "#ipam/entry";
import { haltOf, poolAt } from "#ipam/network";
import { noPool, poolGone } from "#ipam/refusals";
import type { Client } from "#kube/client";
import { findCondition } from "#kube/conditions";
import { Lease } from "#kube/kinds";
import { seemsHeld } from "#kube/lease";
import { keyOf, type Ref } from "#kube/object";
import { VirtualMachine, VirtualMachineInstance } from "#kubevirt/kinds";
import { type MachineNic, readMachine } from "#kubevirt/machine";
import { type ClaimedNic, claimedNics } from "#ledger/claim-demands";
import { FORBIDDEN, type Guarded, guarded, ifAllowed, listAll, type Network, networksOf, readNode } from "../read.js";
import { CHECK_CONTROLLER } from "../words.js";
import * as judge from "./links.js";
import { broken, hidden, type Link } from "./links.js";

/** The links from one NIC to the wire. */
export interface Trail {
  subject: string;
  links: Link[];
}

export interface Ledgers {
  networks: Map<string, Network>;
  poolsHidden: boolean;
  blocksHidden: boolean;
}

export async function readLedgers(client: Client): Promise<Ledgers> {
  const [pools, blocks] = await Promise.all([guarded(listAll(client, IPPool)), guarded(listAll(client, IPBlock))]);
  const networks = await networksOf(client, ifAllowed(pools) ?? [], ifAllowed(blocks) ?? []);
  return { networks, poolsHidden: pools === FORBIDDEN, blocksHidden: blocks === FORBIDDEN };
}

/** Reads what each link needs, and has it judged. */
export class Walker {
  private agentLeases?: Promise<Guarded<Lease[]>>;

  constructor(
    private readonly client: Client,
    readonly ledgers: Ledgers,
  ) {}

  /** A trail for each NIC of the VM or claim of this name, or for the `wanted` ones. None if there is neither. */
  async machine(ref: Ref, wanted?: (demand: Demand) => boolean): Promise<Trail[]> {
    // Without KubeVirt's CRDs, its reads find nothing.
    const [claim, ...kubevirt] = await Promise.all([
      guarded(this.client.get(Claim, ref)),
      guarded(this.client.get(VirtualMachine, ref)),
      guarded(this.client.get(VirtualMachineInstance, ref)),
    ]);
    const [vm, vmi] = [ifAllowed(kubevirt[0]), ifAllowed(kubevirt[1])];
    const key = keyOf(ref);
    if (claim === FORBIDDEN) return [{ subject: key, links: [hidden("claim", `the claims in ${ref.namespace}`)] }];
    if (!claim && !vm && !vmi) return [];

    const { nics, faults } = readMachine(vm, vmi);
    const running = vmi !== undefined || kubevirt[1] === FORBIDDEN;
    const claimed = claim ? claimedNics(claim) : [];
    const isSame = ({ identity }: ClaimedNic, nic: MachineNic) =>
      identity.networkName === nic.network &&
      (identity.interfaceName ? identity.interfaceName === nic.name : identity.macAddress === nic.mac);
    const vmLinks = (nic: MachineNic, isClaimed: boolean) => [
      judge.vmLink(key, nic, running, isClaimed),
      ...faults.map((fault) => judge.warning("vm", fault)),
    ];

    const trails = await Promise.all(
      claimed.map(async (item, index): Promise<Trail[]> => {
        const { identity, demand } = item;
        if (!claim || (wanted && !(demand && wanted(demand)))) return [];
        const nic = nics.find((candidate) => isSame(item, candidate));
        const rest = demand ? await this.fromPool(demand, vmi?.status?.nodeName) : [];
        const poolExplains = rest.some(({ link, state }) => link === "pool" && state === "broken");
        const behind = nic?.mac !== undefined && nic.mac !== identity.macAddress;
        const links = [
          ...(nic ? vmLinks(nic, true) : []),
          behind
            ? broken("claim", `${key} has the MAC ${identity.macAddress}, but the VM has ${nic.mac}`, notInStep(key))
            : judge.claimLink(claim, claim.status?.networkConfigs?.[index], poolExplains),
          ...rest,
        ];
        return [{ subject: `${key}: ${identity.macAddress} on ${identity.networkName}`, links }];
      }),
    );
    if (wanted) return trails.flat();

    const unclaimed = nics.filter((nic) => !claimed.some((item) => isSame(item, nic)));
    for (const nic of unclaimed) {
      const links = [...vmLinks(nic, false), ...(nic.optedOut ? [] : [this.unclaimedLink(key, nic)])];
      // A VM that is served may well have other NICs that are not berth's business.
      const leftAlone = claimed.length > 0 && (nic.optedOut || !this.ledgers.networks.get(nic.network)?.pools.length);
      const soften = (link: Link): Link =>
        leftAlone && link.state === "broken" ? { ...link, state: "warning" } : link;
      trails.push([{ subject: `${key}: ${nic.mac ?? nic.name} on ${nic.network}`, links: links.map(soften) }]);
    }
    if (trails.length > 0) return trails.flat();
    const link = claim
      ? broken("claim", `${key} lists no NIC`, findCondition(claim, "Allocated")?.message ?? CHECK_CONTROLLER)
      : broken("vm", `${key} has no NIC on a Multus network`, "berth serves only those. Add one on a pool's network.");
    return [{ subject: key, links: [link] }];
  }

  private unclaimedLink(key: string, { network }: MachineNic): Link {
    const { networks, poolsHidden } = this.ledgers;
    if (!poolsHidden && !networks.get(network)?.pools.length)
      return broken("pool", `${network} has no pool`, noPool(network).message);
    const ask = poolsHidden ? `Ask an administrator whether ${network} has a pool. ` : "";
    return broken("claim", "no claim lists this NIC", ask + notInStep(key));
  }

  /** The links from the pool on. `host` is the node that the machine runs on. */
  async fromPool(demand: Demand, host?: string): Promise<Link[]> {
    const { networks, poolsHidden, blocksHidden } = this.ledgers;
    const network = networks.get(demand.network);
    const book = network?.replica.book;
    const held = book?.ownedBy(demand.owner).find(({ entry }) => isHeld(entry));
    const address = demand.bound ?? held?.address ?? (demand.role === "claim" ? undefined : demand.address);
    const pools = network?.pools ?? [];
    const pool =
      address === undefined
        ? (poolAt(pools, demand.address ?? -1) ?? pools.find((one) => book && !haltOf(one, book)) ?? pools[0])
        : poolAt(pools, address);

    const ledger = blocksHidden
      ? [hidden("ledger", "IPBlocks")]
      : address === undefined || !book
        ? []
        : [judge.ledgerLink(demand, address, pool, book)];
    if (poolsHidden) return [hidden("pool", "IPPools"), ...ledger, hidden("speakers", "IPPools")];
    const object = network?.objects.find(({ metadata }) => keyOf(metadata) === pool?.key);
    if (!object) {
      const { message } = held ? poolGone(held.address, held.entry.pool) : noPool(demand.network);
      return [
        broken("pool", held ? `${held.entry.pool} is gone` : `${demand.network} has no pool`, message),
        ...ledger,
      ];
    }
    return [
      judge.poolLink(object, address !== undefined),
      ...ledger,
      ...(await this.fromSpeakers(object, address, demand.mac, host)),
    ];
  }

  async fromSpeakers(object: IPPool, address: Address | undefined, mac?: string, host?: string): Promise<Link[]> {
    const speakers = object.status?.speakers ?? [];
    const names = [...new Set([...speakers, ...(host ? [host] : [])])];
    this.agentLeases ??= guarded(this.client.list(Lease, { labelSelector: AGENT_LEASE_LABEL }));
    const [leases, states] = await Promise.all([
      this.agentLeases,
      guarded(Promise.all(names.map((node) => readNode(this.client, node, keyOf(object.metadata))))),
    ]);
    const now = Date.now();
    const nodes = (ifAllowed(states) ?? []).map((state): judge.NodeFacts => {
      const { node } = state;
      const parts = [speakers.includes(node) && "speaker", node === host && "runs the VM"];
      const isHeldBy = (lease: Lease) => lease.metadata.name === node && seemsHeld(lease, now);
      const lease = leases === FORBIDDEN ? FORBIDDEN : leases.find(isHeldBy);
      return { ...state, lease, part: parts.filter(Boolean).join(", ") };
    });
    const silent = states !== FORBIDDEN && !nodes.some((node) => judge.answers(node, now));
    return [
      judge.speakersLink(object, silent),
      ...(states === FORBIDDEN ? [hidden("node", "NodeStates")] : nodes.map((node) => judge.nodeLink(node, now))),
      ...judge.wireLink(object, nodes, address, mac),
    ];
  }
}

const notInStep = (key: string): string =>
  `The Events of VM ${key} say if its claim was refused or made by hand. If there are none: ${CHECK_CONTROLLER}`;
