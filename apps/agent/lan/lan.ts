import type { Logger } from "pino";
import type { Address } from "#ipam/address";
import { messageOf } from "#kube/errors";
import { sameJson } from "#kube/same";
import { isArp } from "#link/arp";
import { findLink, listAddresses, watchLinks } from "#link/links";
import { PacketSocket } from "#link/socket";
import { type Place, placeOf } from "./place.js";

const RETRY_MS = 5000;

export interface LanListener {
  /** A whole ARP frame that reached the host on the interface. The bytes are overwritten after the call. */
  onArp(input: Buffer, offset: number, length: number): void;
  /** The `place`, `socket` or `problem` has changed. Not called from within `join`. */
  onChange?(): void;
}

/** One duty's use of the host's own interface on one network. */
export interface Membership {
  /** Undefined while the host has no address on that network. */
  readonly place: Place | undefined;
  /** Shared: send on it, and never close it. Undefined without a place, or with a `problem`. */
  readonly socket: PacketSocket | undefined;
  /** Why there is a place but no socket. */
  readonly problem: string | undefined;
  leave(): void;
}

interface Member {
  neighbour: Address;
  listener: LanListener;
  place: Place | undefined;
  socket: PacketSocket | undefined;
  problem: string | undefined;
}

/** ARP on the host's own interfaces, which it never changes. With no member, it holds no socket. */
export class Lan {
  private readonly members = new Set<Member>();
  private readonly sockets = new Map<number, PacketSocket>();
  private stopWatching: (() => void) | undefined;
  private retry: NodeJS.Timeout | undefined;

  constructor(private readonly log: Logger) {}

  /** Follows the interface on whose subnet `neighbour` is, through changes of links and addresses. */
  join(neighbour: Address, listener: LanListener): Membership {
    const member: Member & Membership = {
      neighbour,
      listener,
      place: undefined,
      socket: undefined,
      problem: undefined,
      leave: () => {
        this.members.delete(member);
        member.socket = undefined;
        this.closeUnused();
      },
    };
    this.stopWatching ??= watchLinks(() => this.refresh(), this.failed, { addresses: true });
    this.members.add(member);
    this.locate([member]);
    return member;
  }

  private readonly failed = (error: unknown): void => {
    this.log.warn({ cause: messageOf(error) }, "trouble with ARP on the host's interfaces");
  };

  private refresh(): void {
    const changed = this.locate([...this.members]);
    this.closeUnused();
    for (const member of changed) if (this.members.has(member)) member.listener.onChange?.();
  }

  /** Returns the members that have changed. */
  private locate(members: Member[]): Member[] {
    const addresses = listAddresses();
    return members.filter((member) => {
      const { place, socket, problem } = member;
      member.place = placeOf(member.neighbour, addresses, findLink);
      member.socket = member.problem = undefined;
      try {
        member.socket = member.place && this.socketOn(member.place.index);
      } catch (error) {
        member.problem = messageOf(error);
        clearTimeout(this.retry);
        this.retry = setTimeout(() => this.refresh(), RETRY_MS).unref();
      }
      return socket !== member.socket || problem !== member.problem || !sameJson(place, member.place);
    });
  }

  private socketOn(index: number): PacketSocket {
    const onFrame = (input: Buffer, offset: number, length: number): void => {
      if (!isArp(input, offset, length)) return;
      for (const member of this.members) if (member.socket === socket) member.listener.onArp(input, offset, length);
    };
    const onGone = (): void => {
      this.sockets.delete(index);
      this.refresh();
    };
    const socket: PacketSocket =
      this.sockets.get(index) ?? new PacketSocket(index, { onFrame, onGone, onError: this.failed }, { arpOnly: true });
    this.sockets.set(index, socket);
    return socket;
  }

  private closeUnused(): void {
    const used = new Set([...this.members].map(({ socket }) => socket));
    for (const [index, socket] of this.sockets) {
      if (used.has(socket)) continue;
      socket.close();
      this.sockets.delete(index);
    }
    if (this.members.size > 0) return;
    this.stopWatching?.();
    this.stopWatching = undefined;
  }
}
