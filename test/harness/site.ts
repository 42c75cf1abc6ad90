import { IPPool, type IPv4Config, type Nic, NodeState } from "#api/kinds";
import { formatMac } from "#dhcp/mac";
import { Message } from "#dhcp/message";
import type { Cluster } from "#sandbox/cluster";
import type { Daemon } from "#sandbox/daemon";
import { eventually } from "#sandbox/eventually";
import type { Guest, Node } from "#sandbox/network";
import { Wire } from "#sandbox/wire";
import { addressOf, claim, mac, pool } from "./objects.js";

export interface Member {
  name: string;
  node: Node;
  agent: Daemon;
  /** The MAC of its port, which tells its frames from the others'. */
  port: string;
}

let sites = 0;

/** A pool with nodes, addresses and MACs of its own, so that several can share a cluster and fail at the same time. */
export class Site {
  readonly #index = ++sites;
  readonly name = `site-${this.#index}`;
  readonly serverIP = this.address(2);
  readonly members: Member[] = [];
  #nodes = 0;
  #macs = 0;

  /** Needs a running controller. Resolves once every agent knows its role. */
  static async open(cluster: Cluster, nodes: number, config: Partial<IPv4Config> = {}): Promise<Site> {
    const site = new Site(cluster);
    const { name, serverIP } = site;
    const range = { start: site.address(10), end: site.address(200) };
    const ipv4Config = { cidr: `${site.address(0)}/24`, serverIP, pool: range, ...config };
    await cluster.apply(pool(name, ipv4Config, { nodeSelector: { matchLabels: { site: name } } }));
    await Promise.all(Array.from({ length: nodes }, () => site.addMember()));
    await site.roles();
    return site;
  }

  private constructor(private readonly cluster: Cluster) {}

  address(host: number): string {
    return `10.${100 + this.#index}.0.${host}`;
  }

  newMac(): string {
    return mac(this.#index * 256 + ++this.#macs);
  }

  addNode(): Promise<Node> {
    return this.cluster.addNode(`${this.name}-node-${++this.#nodes}`, { site: this.name });
  }

  async addMember(given?: Node, flags: string[] = []): Promise<Member> {
    const node = given ?? (await this.addNode());
    const agent = await this.cluster.startAgent(node, { flags: ["--enable-cache-dump-api", ...flags] });
    const port = await eventually(async () => {
      const segment = (await this.cluster.get(NodeState, node.name)).status?.segments?.[0];
      if (!segment?.ready || !segment.mac) throw new Error(`${node.name} has no port: ${JSON.stringify(segment)}`);
      return segment.mac;
    });
    const member = { name: node.name, node, agent, port };
    this.members.push(member);
    return member;
  }

  async status() {
    const { status } = await this.cluster.get(IPPool, this.name);
    return {
      speakers: status?.speakers ?? [],
      used: status?.ipv4?.used,
      served: status?.conditions?.find(({ type }) => type === "Served"),
    };
  }

  /** Waits until the running agents have taken the roles that the pool's status gives them. */
  roles(): Promise<{ primary: Member; secondary: Member; standbys: Member[] }> {
    return eventually(async () => {
      const { speakers } = await this.status();
      const [primary, secondary] = speakers.map((speaker) => this.members.find(({ name }) => name === speaker));
      if (!primary || !secondary) throw new Error(`the speakers are: ${speakers.join()}`);
      for (const member of this.#running) {
        const due = member === primary ? "Primary" : member === secondary ? "Secondary" : "Standby";
        const taken = [...member.agent.logs.matchAll(/"role":"(\w+)"/g)].at(-1)?.[1];
        if (taken !== due) throw new Error(`${member.name} is ${taken}, not ${due}`);
      }
      return { primary, secondary, standbys: this.members.filter(({ name }) => !speakers.includes(name)) };
    });
  }

  /** Makes or changes a claim, and gives its address once these agents have it. */
  async claim(name: string, nic: Partial<Nic> & { macAddress: string }, knownTo = this.#running): Promise<string> {
    const key = `${this.name}-${name}`;
    await this.cluster.apply(claim(key, { networkName: `default/${this.name}`, ...nic }));
    const address = nic.ipAddress ?? (await addressOf(this.cluster, key));
    for (const { agent } of knownTo) {
      await eventually(async () =>
        (await agent.get("/debug/blocks")).body.includes(`"${address}":{"mac":"${nic.macAddress}"`),
      );
    }
    return address;
  }

  /** A machine with a claim, on a node or on the switch itself. */
  async addMachine(node?: Node): Promise<{ guest: Guest; address: string }> {
    const macAddress = this.newMac();
    const [guest, address] = await Promise.all([
      this.cluster.addGuest({ node, mac: macAddress }),
      this.claim(macAddress.replaceAll(":", ""), { macAddress }),
    ]);
    return { guest, address };
  }

  /** A bystander on the switch. It hears every broadcast, and can ask in any MAC's name. */
  async tap(): Promise<Wire> {
    return Wire.open(await this.cluster.addGuest({ mac: this.newMac() }));
  }

  get #running(): Member[] {
    return this.members.filter(({ agent }) => agent.process.running);
  }
}

/** Records what a guest sends, unicasts included. */
export const sentBy = (guest: Guest): Wire => Wire.open(guest.parent, guest.port);

/** The types of the requests from one MAC that reached this wire, in order. */
export function requestsOf(wire: Wire, client: string): string[] {
  const message = new Message();
  return wire.frames.flatMap((frame) =>
    !message.read(frame, 0, frame.length) && !message.isReply && formatMac(message.chaddr) === client
      ? message.type
      : [],
  );
}

/** The ports that sent this type of reply to one MAC, once for each frame. */
export function sendersOf(wire: Wire, client: string, type: string): string[] {
  return wire.replies.filter((reply) => reply.mac === client && reply.type === type).map(({ from }) => from.mac);
}

export const dropped = ({ agent }: Member, reason: string) => agent.metric("berth_frames_dropped_total", { reason });
export const answered = ({ agent }: Member, type: string) => agent.metric("berth_answers_total", { type });
export const isInTouch = async ({ agent }: Member) => (await agent.metric("berth_agent_in_touch")) === 1;
