// From what the user typed to the trails that it means.
import { isIPv4 } from "node:net";
import { VirtualMachineNetworkConfig as Claim, type IPPool } from "#api/kinds";
import { type Address, formatAddress, toAddress } from "#ipam/address";
import type { Line } from "#ipam/book";
import { type Demand, describeOwner, holderOf, isPoolOwned, parseOwner } from "#ipam/demand";
import { isHeld } from "#ipam/entry";
import { canonicalMac } from "#ipam/mac";
import { poolAt } from "#ipam/network";
import { isNotFound } from "#kube/errors";
import { type Kind, keyOf, parseKey, qualify } from "#kube/object";
import { VirtualMachine, VirtualMachineInstance } from "#kubevirt/kinds";
import { claimedNics } from "#ledger/claim-demands";
import { poolDemands } from "#ledger/pool-demands";
import { LoadBalancers } from "#sites/load-balancer";
import type { Cluster } from "../cluster.js";
import { Failure } from "../failure.js";
import { PROGRAM } from "../program.js";
import { guarded, ifAllowed, listWidest, type Network } from "../read.js";
import { CHECK_CONTROLLER } from "../words.js";
import { broken, type Link, ok, poolLink, serviceLink, unheldLink } from "./links.js";
import type { Trail, Walker } from "./walker.js";

export type Target = { mac: string } | { address: Address } | { name: string };

export function parseTarget(given: string): Target {
  const text = given.trim();
  const mac = canonicalMac(text);
  if (mac) return { mac };
  const address = text.replace(/\/\d{1,2}$/, "");
  if (isIPv4(address)) return { address: toAddress(address) };
  if (/^([a-z0-9][a-z0-9-]*\/)?[a-z0-9][a-z0-9.-]*$/i.test(text) && !/^\d+(\.\d+)+$/.test(text))
    return { name: text.toLowerCase() };
  throw new Failure(
    `"${text}" is not a name, a MAC or an IPv4 address`,
    "Give one such as web-1, 52:54:00:12:34:56 or 10.20.0.10.",
  );
}

export class Search {
  private readonly networks: Network[];

  constructor(
    private readonly cluster: Cluster,
    private readonly walker: Walker,
  ) {
    this.networks = [...walker.ledgers.networks.values()];
  }

  find(target: Target): Promise<Trail[]> {
    if ("mac" in target) return this.byMac(target.mac);
    return "address" in target ? this.byAddress(target.address) : this.byName(target.name);
  }

  private async byName(text: string): Promise<Trail[]> {
    const { namespace, scope } = this.cluster;
    const ref = parseKey(qualify(text, namespace));
    const anywhere = scope === undefined && !text.includes("/");
    const here = anywhere ? [] : await this.walker.machine(ref);
    if (here.length > 0) return here;

    const keys = await this.keysNamed(ref.name);
    if (anywhere && keys.length > 0) return all(keys.map((key) => this.walker.machine(parseKey(key))));
    const reserved = await this.ofPools(({ hostname }) => hostname?.toLowerCase() === text);
    if (reserved.length > 0) return reserved;
    const remedy = keys.length > 0 ? `Did you mean ${keys.join(" or ")}?` : "Check the name and -n, or give its MAC.";
    return [
      { subject: text, links: [broken("claim", `no VM or claim is named ${anywhere ? text : keyOf(ref)}`, remedy)] },
    ];
  }

  private async keysNamed(name: string): Promise<string[]> {
    const lists = ([Claim, VirtualMachine, VirtualMachineInstance] as Kind[]).map((kind) =>
      guarded(this.cluster.client.list(kind, { fieldSelector: `metadata.name=${name}` })).catch((error) => {
        if (isNotFound(error)) return [];
        throw error;
      }),
    );
    const objects = (await Promise.all(lists)).flatMap((list) => ifAllowed(list) ?? []);
    return [...new Set(objects.map(({ metadata }) => keyOf(metadata)))];
  }

  private async byMac(mac: string): Promise<Trail[]> {
    const linesIn = ({ replica }: Network) => replica.book.withMac(mac);
    const trails = await this.askers(linesIn, (demand) => demand.mac === mac);
    if (trails.length > 0) return trails;
    const released = this.networks.flatMap((network) => linesIn(network).map((line) => unheld(network, line.address)));
    if (released.length > 0) return released;
    const remedy = `berth answers only MACs that it knows. Add a claim or a reservation. If it is a VM's, run \`${PROGRAM} why VM\`.`;
    return [{ subject: mac, links: [broken("claim", `no ${this.visible} has the MAC ${mac}`, remedy)] }];
  }

  private async byAddress(address: Address): Promise<Trail[]> {
    const text = formatAddress(address);
    const linesIn = ({ replica }: Network) => [...replica.book.lines({ first: address, last: address })];
    const servers = this.networks.flatMap(({ name, objects }) =>
      objects
        .filter(({ spec, status }) => (spec.ipv4Config.serverIP ?? status?.serverIP) === text)
        .map(async (object): Promise<Trail[]> => {
          const own = ok("ledger", `${text} is the serverIP, which the agents answer from`);
          const links = [poolLink(object, true), own, ...(await this.walker.fromSpeakers(object, address))];
          return [{ subject: `${text} on ${name}`, links }];
        }),
    );
    const asks = ({ role, bound, address: wanted, mac, owner, network }: Demand) =>
      role !== "server" &&
      mac !== undefined &&
      ([bound, wanted].includes(address) ||
        this.walker.ledgers.networks.get(network)?.replica.book.at(address)?.owner === owner);
    const trails = await all([...servers, this.askers(linesIn, asks)]);
    if (trails.length > 0) return trails;
    const known = this.networks.filter((network) => poolAt(network.pools, address) ?? linesIn(network)[0]);
    const { poolsHidden, blocksHidden } = this.walker.ledgers;
    if (known.length > 0 && !poolsHidden && !blocksHidden) return known.map((network) => unheld(network, address));
    const link =
      poolsHidden || blocksHidden
        ? broken("claim", `no ${this.visible} has ${text}`, "Check -n, or ask an administrator to run this.")
        : broken(
            "pool",
            `no pool contains ${text}`,
            `berth did not give it out. \`${PROGRAM} pools -A\` lists the CIDRs.`,
          );
    return [{ subject: text, links: [link] }];
  }

  private get visible(): string {
    return this.walker.ledgers.poolsHidden ? "claim that you may read" : "claim or reservation";
  }

  /** The ledger names the holders. All claims are read only if it has none, for then one may be waiting. */
  private async askers(linesIn: (network: Network) => Line[], wanted: (demand: Demand) => boolean): Promise<Trail[]> {
    const held = this.networks.flatMap(linesIn).filter(({ entry }) => isHeld(entry));
    const machines = held.filter(({ entry }) => !isPoolOwned(entry.owner));
    const holders = new Map(machines.map((line) => [holderOf(line.entry.owner), line]));
    if (holders.size > 0) return all([...holders.values()].map((line) => this.ofHolder(line, wanted)));
    if (held.length > 0) return this.ofPools(wanted);

    const { client, namespace } = this.cluster;
    const claims = await listWidest(client, Claim, namespace);
    const asking = claims.filter((claim) => claimedNics(claim).some(({ demand }) => demand && wanted(demand)));
    return asking.length > 0
      ? all(asking.map(({ metadata }) => this.walker.machine(metadata, wanted)))
      : this.ofPools(wanted);
  }

  private async ofHolder({ address, entry }: Line, wanted: (demand: Demand) => boolean): Promise<Trail[]> {
    const { kind, ...ref } = parseOwner(entry.owner);
    const subject = formatAddress(address);
    const finding = `${subject} is held by ${describeOwner(entry.owner)}`;
    if (kind === LoadBalancers.kind) {
      const service = await guarded(this.cluster.client.get(LoadBalancers, ref));
      return [{ subject, links: [ok("ledger", finding), serviceLink(keyOf(ref), service)] }];
    }
    if (kind !== Claim.kind) return [{ subject, links: [ok("ledger", finding)] }];
    const trails = await this.walker.machine(ref, wanted);
    const orphan = broken("claim", `${finding}, which no longer asks for it`, CHECK_CONTROLLER);
    return trails.length > 0 ? trails : [{ subject, links: [orphan] }];
  }

  /** The trails of the pools' reservations. */
  private ofPools(wanted: (demand: Demand) => boolean): Promise<Trail[]> {
    const demands = this.networks.flatMap(({ pools, objects }) =>
      pools.flatMap((pool) =>
        poolDemands(pool, objects.find(({ metadata }) => keyOf(metadata) === pool.key) as IPPool),
      ),
    );
    return Promise.all(
      demands
        .filter((demand) => demand.mac !== undefined && wanted(demand))
        .map(async (demand) => {
          const own: Link = ok("claim", `none needed: pool ${demand.pool} has a reservation`);
          return {
            subject: `${demand.mac} on ${demand.network}`,
            links: [own, ...(await this.walker.fromPool(demand))],
          };
        }),
    );
  }
}

const all = async (trails: Promise<Trail[]>[]): Promise<Trail[]> => (await Promise.all(trails)).flat();

const unheld = ({ name, pools, replica }: Network, address: Address): Trail => ({
  subject: `${formatAddress(address)} on ${name}`,
  links: [unheldLink(address, poolAt(pools, address), replica.book, Date.now())],
});
