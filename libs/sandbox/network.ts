import { eventually } from "./eventually.js";
import { bootMachine, Host } from "./host.js";
import type { Process } from "./process.js";

// From the range set aside for benchmarks (RFC 2544), so no pool in a test or example meets them.
const managementAddress = (index: number) => `198.18.0.${index}`;
const monitorAddress = (index: number) => `198.19.0.${index}`;
const API_MAC = "02:00:c6:12:00:01";

/** Where the control plane listens. The sandbox itself and every node can reach it. */
export const API_ADDRESS = managementAddress(1);

/**
 * The sandbox's three switches:
 * - `switch` joins every node's bridge into one segment;
 * - `management` leads from the nodes to the API server, and can be made to fail;
 * - `monitor` lets the sandbox ask a node's programs how they are, even then.
 */
export class Network {
  static #shared: Promise<Network> | undefined;
  readonly host = new Host("sandbox");
  #machines = 1;
  #guests = 0;

  /** The one network of this sandbox, made on first use. */
  static open(): Promise<Network> {
    Network.#shared ??= new Network().#build();
    return Network.#shared;
  }

  async #build(): Promise<Network> {
    await this.host.ip(
      "link add switch type bridge",
      "link set switch addrgenmode none arp off",
      "link set switch up",
      `link add management address ${API_MAC} up type bridge`,
      `address add ${API_ADDRESS}/24 dev management`,
      "link add monitor address 02:00:c6:13:00:01 up type bridge",
      `address add ${monitorAddress(1)}/24 dev monitor`,
    );
    return this;
  }

  /** A machine with the bridge `br0`, whose uplink `eth0` leads to the shared switch. */
  async addNode(name: string): Promise<Node> {
    const index = ++this.#machines;
    if (index > 254) throw new Error("a sandbox holds at most 253 nodes");
    const node = new Node(name, await bootMachine(name), this.host, index);
    await this.host.ip(
      ...cable(`uplink${index}`, "switch", node, "eth0"),
      ...cable(`management${index}`, "management", node, "mgmt0"),
      ...cable(`monitor${index}`, "monitor", node, "mon0"),
    );
    await node.ip(
      "link add br0 up type bridge",
      "link set eth0 master br0 up",
      `address add ${managementAddress(index)}/24 dev mgmt0`,
      "link set mgmt0 up",
      `address add ${node.address}/24 dev mon0`,
      "link set mon0 up",
    );
    await node.powerOn();
    return node;
  }

  /** A machine whose `eth0` is on a node's bridge or, like bare metal, on the switch itself. */
  async addGuest({ mac, node, bridge = node ? "br0" : "switch", name }: GuestOptions): Promise<Guest> {
    const port = `guest${++this.#guests}`;
    const guest = new Guest(name ?? port, await bootMachine(name ?? port), mac, node ?? this.host, port);
    await guest.parent.ip(...cable(port, bridge, guest, `eth0 address ${mac}`));
    await guest.ip("link set eth0 up");
    node?.guests.add(guest);
    await carrier(guest.parent, port);
    return guest;
  }
}

export interface GuestOptions {
  mac: string;
  node?: Node;
  bridge?: string;
  name?: string;
}

function cable(port: string, bridge: string, far: Host, farEnd: string): string[] {
  return [
    `link add ${port} type veth peer name ${farEnd} netns ${far.netns}`,
    `link set ${port} addrgenmode none`,
    `link set ${port} master ${bridge} up`,
  ];
}

/** The kernel may take a second to tell a bridge that a port has a carrier; frames sent before then are lost. */
async function carrier(host: Host, port: string): Promise<void> {
  await eventually(async () => (await host.ip(`link show ${port}`)).includes("state UP"), { intervalMs: 10 });
}

export class Node extends Host {
  readonly guests = new Set<Guest>();
  /** Where the sandbox reaches programs on this node, whatever happens to the management link. */
  readonly address: string;
  readonly managementAddress: string;

  constructor(
    name: string,
    anchor: Process,
    private readonly sandbox: Host,
    private readonly index: number,
  ) {
    super(name, anchor);
    this.address = monitorAddress(index);
    this.managementAddress = managementAddress(index);
  }

  /** Takes the management link down: new connections fail at once, and open ones fall silent. */
  async cutManagement(): Promise<void> {
    await this.ip("link set mgmt0 down");
  }

  /** Loses every packet to and from the API server, with no error to tell of it. */
  async blackHoleManagement(): Promise<void> {
    await this.ip(`neighbour replace ${API_ADDRESS} lladdr ${API_MAC} dev mgmt0 nud permanent`);
    await this.sandbox.ip(`link set management${this.index} nomaster`);
  }

  async restoreManagement(): Promise<void> {
    await this.ip("link set mgmt0 up");
    await this.sandbox.ip(`link set management${this.index} master management`);
    await carrier(this.sandbox, `management${this.index}`);
  }

  /** Pulls the node's cable from the shared switch. Its programs and guests run on. */
  async cutUplink(): Promise<void> {
    await this.sandbox.ip(`link set uplink${this.index} down`);
  }

  async restoreUplink(): Promise<void> {
    await this.sandbox.ip(`link set uplink${this.index} up`);
    await Promise.all([carrier(this.sandbox, `uplink${this.index}`), carrier(this, "eth0")]);
  }

  /** The links die first, so that nobody hears a goodbye; then every program here and in the guests is killed. */
  async powerOff(): Promise<void> {
    await Promise.all([this.cutUplink(), this.blackHoleManagement()]);
    await Promise.all([this, ...this.guests].map((machine) => machine.killProcesses()));
  }

  /** Brings the links back. Interfaces are as the power-off left them, and no program is started. */
  async powerOn(): Promise<void> {
    await Promise.all([this.restoreUplink(), this.restoreManagement()]);
  }
}

export class Guest extends Host {
  constructor(
    name: string,
    anchor: Process,
    readonly mac: string,
    /** The host with the other end of the guest's cable, which is called `port` there. */
    readonly parent: Host,
    readonly port: string,
  ) {
    super(name, anchor);
  }
}
