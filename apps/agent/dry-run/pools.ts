import { IPBlock, IPPool, NodeState, type ServedPool } from "#api/kinds";
import { AGENT_NIC, NETWORK_LABEL, networkLabel } from "#api/names";
import { type Address, toAddress } from "#ipam/address";
import { isHeld, isReusable } from "#ipam/entry";
import { type Pool, parsePool } from "#ipam/pool";
import type { RangeSet } from "#ipam/ranges";
import type { Client } from "#kube/client";
import { findCondition, someOf } from "#kube/conditions";
import { ApiError, hasCode, isNotFound, messageOf } from "#kube/errors";
import { type Kind, type KubeObject, parseKey } from "#kube/object";
import { NetworkAttachmentDefinition, type Segment, segmentOf } from "#multus/attachment";
import type { AgentOptions } from "../flags.js";
import { inScope } from "../serve/scope.js";
import { type Finding, note, type PoolReport, placeOf, problem, unchecked } from "./report.js";

interface Holder {
  /** Without one, any machine may have the address. */
  mac?: string;
  /** It has gone, but its lease may still run. */
  released?: boolean;
}

/** A pool to check. */
export interface Subject {
  facts: PoolReport;
  segment: Segment;
  /** What the pool gives out. Empty if that or the ledger could not be read. */
  dynamic: RangeSet;
  holders: Map<Address, Holder>;
  /** Whether this node's agent has reported a working port for it. */
  inService: boolean;
}

/** Finds the pools to check, and adds to `findings` why any could not be. */
export class PoolReader {
  private readonly ledgers = new Map<string, Promise<Subject["holders"] | undefined>>();

  constructor(
    private readonly client: Client,
    private readonly options: AgentOptions,
    private readonly findings: Finding[],
  ) {}

  async read(): Promise<Subject[]> {
    const state = await this.nodeState();
    const served = new Map(inScope(state?.spec.pools ?? [], this.options).map((pool) => [pool.name, pool]));
    const names = this.options.ippoolRef ?? [...served.keys()];
    if (state && names.length === 0) {
      const message = "The controller gives this node no pool. See the Served condition of `kubectl describe ippool`.";
      this.findings.push(note("NoPools", message));
    }
    const subjects = await Promise.all(
      names.map((name) => {
        const pool = served.get(name);
        return pool ? this.fromNodeState(pool, state) : this.fromIPPool(name, state !== undefined);
      }),
    );
    const found = subjects.flatMap((subject) => subject ?? []);
    this.findings.push(...agentsWord(state, found));
    return found;
  }

  private async nodeState(): Promise<NodeState | undefined> {
    const { nodeName, ippoolRef, nic } = this.options;
    const state = await this.get(NodeState, nodeName);
    if (state && !(state instanceof ApiError)) return state;
    const message = state
      ? `Cannot read this node's pools: ${messageOf(state)}.`
      : `There is no NodeState ${nodeName}: the controller is not running, or --node-name is not this Node's name.`;
    this.findings.push(
      ippoolRef || nic
        ? note("NoNodeState", message)
        : unchecked("NoNodeState", `${message} To check without it, pass --ippool-ref or --nic.`),
    );
    return undefined;
  }

  private async fromNodeState(served: ServedPool, state: NodeState | undefined): Promise<Subject> {
    const { name, network, cidr, serverIP, mtu, role, vlan } = served;
    const [dynamic, holders] = await Promise.all([this.rangesOf(name, state), this.holders(network)]);
    const port = state?.status?.segments?.find((port) => port.interface === served.interface && port.vlan === vlan);
    return {
      facts: { name, source: "NodeState", cidr, serverIP, mtu, role },
      segment: { interface: served.interface, vlan },
      dynamic: holders ? dynamic : [],
      holders: holders ?? new Map(),
      inService: port?.ready === true,
    };
  }

  /** Only a speaker is told them. */
  private async rangesOf(name: string, state: NodeState | undefined): Promise<RangeSet> {
    const order = state?.spec.probes?.find(({ pool }) => pool === name);
    if (order?.ranges) return order.ranges.map(({ start, end }) => ({ first: toAddress(start), last: toAddress(end) }));
    const object = await this.get(IPPool, name);
    if (!(object instanceof ApiError)) return object ? parsePool(object).dynamic : [];
    const message = `This user may not read IPPool ${name}, so only its serverIP and its held addresses are probed.`;
    this.findings.push(note("RangeUnknown", message));
    return [];
  }

  private async fromIPPool(name: string, hasNodeState: boolean): Promise<Subject | undefined> {
    const object = await this.get(IPPool, name);
    if (!object || object instanceof ApiError) {
      this.findings.push(
        object
          ? unchecked("PoolUnreadable", `${messageOf(object)}. Pass a --kubeconfig that may read IPPool ${name}.`)
          : unchecked("PoolNotFound", `There is no IPPool ${name}. Correct --ippool-ref, which is namespace/name.`),
      );
      return undefined;
    }
    const pool = parsePool(object);
    this.findings.push(...whyUnserved(pool));
    if (hasNodeState) {
      const served = findCondition(object, "Served")?.message ?? "";
      const message = `The controller does not give ${name} to this node; see its nodeSelector. ${served}`;
      this.findings.push(note("NotOnThisNode", message.trim()));
    }
    const [segment, holders] = await Promise.all([this.segmentOf(pool), this.holders(pool.network)]);
    if (!segment) return undefined;
    const { serverIP = object.status?.serverIP, mtu } = pool.spec.ipv4Config;
    return {
      facts: { name, source: "IPPool", cidr: pool.subnet.cidr, serverIP, mtu },
      segment,
      dynamic: holders ? pool.dynamic : [],
      holders: new Map<Address, Holder>([...pool.reservations, ...(holders ?? [])]),
      inService: false,
    };
  }

  private async segmentOf({ key, spec, network }: Pool): Promise<Segment | undefined> {
    const { nic } = this.options;
    const attachment = spec.interface ? undefined : await this.get(NetworkAttachmentDefinition, network);
    if (attachment instanceof ApiError) {
      const remedy = nic ? "Its VLAN, if it has one, is unknown" : "Pass --nic, or a --kubeconfig that may read it";
      this.findings.push((nic ? note : unchecked)("AttachmentUnreadable", `${messageOf(attachment)}. ${remedy}.`));
      return nic ? { interface: AGENT_NIC } : undefined;
    }
    const found = segmentOf(spec, network, attachment);
    if (nic && found.problem?.reason === "AttachmentMissing") return { interface: AGENT_NIC };
    if (found.problem) this.findings.push(problem(found.problem.reason, `Pool ${key}: ${found.problem.message}`));
    return found.segment;
  }

  private holders(network: string): Promise<Subject["holders"] | undefined> {
    const holders = this.ledgers.get(network) ?? this.readLedger(network);
    this.ledgers.set(network, holders);
    return holders;
  }

  private async readLedger(network: string): Promise<Subject["holders"] | undefined> {
    const scope = {
      namespace: parseKey(network).namespace,
      labelSelector: `${NETWORK_LABEL}=${networkLabel(network)}`,
    };
    try {
      const entries = (await this.client.list(IPBlock, scope)).flatMap(({ spec }) => Object.entries(spec.entries));
      return new Map(
        entries
          .filter(([, entry]) => !isReusable(entry, Date.now()))
          .map(([address, entry]) => [toAddress(address), { mac: entry.mac, released: !isHeld(entry) }]),
      );
    } catch (error) {
      if (isNotFound(error)) return new Map();
      if (!hasCode(error, 403)) throw error;
      const message = `Without the ledger of ${network}, a squatter cannot be told from a holder: ${messageOf(error)}.`;
      this.findings.push(unchecked("LedgerUnreadable", message));
      return undefined;
    }
  }

  /** A refusal is given, not thrown. */
  private get<T extends KubeObject>(kind: Kind<T>, key: string): Promise<T | ApiError | undefined> {
    return this.client.get(kind, parseKey(key)).catch((error) => {
      if (hasCode(error, 403)) return error as ApiError;
      throw error;
    });
  }
}

/** What a running agent has seen, and a few seconds of probing cannot. */
function agentsWord(state: NodeState | undefined, pools: Subject[]): Finding[] {
  return (state?.status?.findings ?? []).flatMap(({ isolated, declines = [], ...segment }) => {
    if (!pools.some((pool) => placeOf(pool.segment) === placeOf(segment))) return [];
    const place = placeOf({ ...segment, interface: state?.status?.nic ?? segment.interface });
    const alone = `This node's agent hears no other agent on ${place}. Check that the switch trunks the VLAN to it, and that DHCP snooping or ARP inspection trusts its port.`;
    const declined = declines.map(({ address, mac }) => `${mac} declined ${address}`);
    const refusal = `On ${place}, ${someOf(declined, ", ")}. Look for another machine with that address.`;
    return [
      ...(isolated ? [problem("NodeIsolated", alone)] : []),
      ...(declined.length > 0 ? [problem("AddressDeclined", refusal)] : []),
    ];
  });
}

function whyUnserved({ key, spec, invalid }: Pool): Finding[] {
  if (invalid) return [problem(invalid.reason, `Pool ${key}: ${invalid.message}`)];
  if (spec.dhcp === false)
    return [problem("DHCPDisabled", `Pool ${key} has spec.dhcp false. Remove that to serve it.`)];
  return spec.paused ? [problem("Paused", `Pool ${key} has spec.paused set. Remove that to serve it.`)] : [];
}
