import type { Logger } from "pino";
import type { SegmentStatus } from "#api/kinds";
import { toMac } from "#dhcp/mac";
import { messageOf } from "#kube/errors";
import { sameJson } from "#kube/same";
import type { Link } from "#link/links";
import { macBytes } from "#link/mac";
import { bridgeEndName } from "#link/names";
import { hostMembers, type PortPlan } from "#link/plan";
import { ensurePort, type Port } from "#link/port";
import { LinkError } from "#link/problem";
import { PacketSocket } from "#link/socket";
import { Lookout } from "../probe/lookout.js";
import type { SegmentPools } from "./pools.js";
import { Responder } from "./responder.js";
import { planOn } from "./scope.js";
import type { Shared, Station } from "./station.js";

const MAX_MESSAGE = 1024;

interface Problem {
  reason: string;
  message: string;
}

interface Open {
  port: Port;
  socket: PacketSocket;
  responder: Responder;
  /** The socket's losses that are in the counters already. */
  counted: { truncated: number; kernelDropped: number; unsent: number };
}

/** The port and socket on one segment, kept right as the host's links change. */
export class SegmentPort {
  status: SegmentStatus;
  /** The interface that should exist. */
  portName: string | undefined;
  /** Set while the kernel refuses the port, which may pass with no link changing. */
  refusal: Problem | undefined;
  private open: Open | undefined;
  /** The links that the port was last made right for. Most changes on a node are other pods', and cost nothing. */
  private settledFor: unknown;

  constructor(
    private pools: SegmentPools,
    private readonly shared: Shared,
    private readonly node: string,
    private readonly log: Logger,
  ) {
    this.status = { ...pools.segment, ready: false };
  }

  /** As Primary, or until guests have been told of the next one. */
  get isReliedOn(): boolean {
    return this.pools.all.some(({ role }) => role === "Primary") || this.open?.responder.arp.drawsRenewals === true;
  }

  get lookout(): Lookout | undefined {
    return this.open?.responder.station.lookout;
  }

  assign(pools: SegmentPools): void {
    this.pools = pools;
    if (this.open) this.open.responder.station.pools = pools;
  }

  sync(links: Link[], retryRefused: boolean): void {
    const { plan, problem } = planOn(links, this.node, this.pools.segment, this.shared.nic);
    this.portName = plan?.name;
    if (!plan) {
      this.close();
      return this.setStatus(problem);
    }
    const own = links.filter(({ name }) => name === plan.name || name === bridgeEndName(plan.name));
    const surroundings = [plan, own, hostMembers(links, plan.parent).length > 0];
    if (!sameJson(surroundings, this.settledFor) || (retryRefused && this.refusal)) this.settle(plan, links);
    this.settledFor = surroundings;
    this.setStatus(this.refusal ?? outage(plan));
  }

  announce(): void {
    this.lookout?.attend(this.status.ready);
    this.open?.responder.arp.announce(this.status.ready);
  }

  /** Adds what the socket has lost since the last call to the counters. */
  countLosses(): void {
    if (!this.open) return;
    const { dropped } = this.shared.counters;
    const { counted, socket } = this.open;
    const stats = socket.stats();
    dropped.TooLong += stats.truncated - counted.truncated;
    dropped.BufferFull += stats.kernelDropped - counted.kernelDropped;
    dropped.SendFailed += stats.unsent - counted.unsent;
    this.open.counted = stats;
  }

  /** Stops answering. The interface stays. */
  close(): void {
    this.lookout?.attend(false);
    this.open?.responder.close();
    this.open?.socket.close();
    this.countLosses();
    this.open = this.settledFor = this.refusal = undefined;
  }

  private settle(plan: PortPlan, links: Link[]): void {
    try {
      const port = ensurePort(plan, links);
      if (this.open?.port.index !== port.index) this.close();
      this.open ??= this.listen(port);
      this.open.responder.station.mtu = port.mtu;
      this.refusal = undefined;
    } catch (error) {
      this.close();
      this.refusal = { reason: error instanceof LinkError ? error.reason : "KernelRefused", message: messageOf(error) };
    }
  }

  private listen(port: Port): Open {
    const { shared, pools } = this;
    const socket = new PacketSocket(port.index, {
      onFrame: (frame, at, length) => responder.handle(frame, at, length),
      onError: (error) => shared.onError(error),
      // The same deletion brings on a sync, which makes the port again.
      onGone: () => this.close(),
    });
    const { mac, mtu } = port;
    const station: Station = { mac: toMac(mac), macBytes: macBytes(mac), mtu, socket, pools };
    station.lookout = new Lookout(shared, station, () => this.open?.responder.arp.announce(this.status.ready));
    const responder = new Responder(shared, station);
    return { port, socket, responder, counted: socket.stats() };
  }

  private setStatus(problem: Problem | undefined): void {
    const before = this.status;
    const { segment } = this.pools;
    const { name: port, mac } = this.open?.port ?? {};
    const message = problem?.message.slice(0, MAX_MESSAGE);
    this.status = { ...segment, ready: !problem, port, mac, reason: problem?.reason, message };
    if (before.ready === this.status.ready && before.reason === problem?.reason) return;
    if (problem) this.log.warn({ ...segment, reason: problem.reason, cause: message }, "cannot serve a segment");
    else this.log.info({ ...segment, port, mac }, "serving a segment");
  }
}

/** A bridge's carrier says nothing, since the port itself gives it one. */
export function outage({ parent, kind }: PortPlan): Problem | undefined {
  const { name, up, carrier } = parent;
  if (!up) return { reason: "InterfaceDown", message: `${name} is down: bring it up` };
  if (kind === "macvlan" && !carrier)
    return { reason: "NoCarrier", message: `${name} has no carrier: check its cable` };
  return undefined;
}
