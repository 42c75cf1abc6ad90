import type { Mac } from "#dhcp/mac";
import type { Address } from "#ipam/address";

export const BEAT_MS = 400;
/** Three lost beats move nothing, and the last of five candidates still acts within 2.4 s. */
export const SILENCE_MS = 1400;
const RANK_STEP_MS = 250;
const HANDOVER_STEP_MS = 50;
/** However many frames provoke them, beats and announcements keep these distances. */
const MIN_BEAT_GAP_MS = 20;
const ANNOUNCE_GAP_MS = 1000;
const ANNOUNCEMENTS = 4;
const FAREWELLS = 3;
/** A rival that died unheard has left its MAC in caches, and a router may keep that for hours. */
export const REMINDER_MS = 30_000;

/** In place of a rank: the sender held this address, and no longer does. */
const LET_GO = 255;

export type Claim = [address: Address, rank: number];

export interface Step {
  /** To tell the other candidates. */
  beat: Claim[];
  /** To tell every machine. */
  announce: Address[];
  /** When to step again. */
  nextAt: number;
}

interface Seat {
  rank: number;
  held: boolean;
  /** While not held: who was last heard to hold it, and when to take it if nothing more is heard. */
  holder?: Mac;
  takeAt: number;
  announcementsLeft: number;
  announcedAt: number;
}

/**
 * Which of one network's addresses this node holds. A holder lists them all in one beat, and the other candidates
 * take over in order of rank when that stops. A living holder is never displaced, since a move breaks connections.
 */
export class Election {
  private readonly seats = new Map<Address, Seat>();
  /** Addresses given up, with how many more beats are to say so. */
  private readonly farewells = new Map<Address, number>();
  private lastBeatAt = -Infinity;
  private hasNews = false;

  constructor(
    private readonly mac: Mac,
    private readonly onChange: (address: Address, held: boolean) => void = () => {},
  ) {}

  holds(address: Address): boolean {
    return this.seats.get(address)?.held ?? false;
  }

  /** All the addresses that this node is a candidate for, with its rank. Step afterwards. */
  assign(ranks: ReadonlyMap<Address, number>, now: number): void {
    for (const [address, seat] of this.seats) {
      if (ranks.has(address)) continue;
      if (seat.held) this.letGo(address, seat);
      this.seats.delete(address);
    }
    for (const [address, rank] of ranks) {
      const seat = this.seats.get(address);
      if (seat) seat.rank = rank;
      else
        this.seats.set(address, { rank, held: false, takeAt: turn(rank, now), announcementsLeft: 0, announcedAt: 0 });
    }
  }

  /** One claim of another node's beat. Returns whether to step sooner than planned. */
  hear(from: Mac, address: Address, rank: number, now: number): boolean {
    const seat = this.seats.get(address);
    if (!seat || from === this.mac) return false;
    if (seat.held && (seat.rank < rank || (seat.rank === rank && this.mac < from))) {
      // Some machines have learnt the other's MAC.
      seat.announcementsLeft = ANNOUNCEMENTS;
      this.hasNews = true;
      return true;
    }
    if (rank === LET_GO) {
      if ((seat.holder ?? from) !== from) return false;
      seat.takeAt = Math.min(seat.takeAt, now + (seat.rank + 1) * HANDOVER_STEP_MS);
      return true;
    }
    const lost = seat.held;
    if (lost) this.letGo(address, seat);
    seat.holder = from;
    seat.takeAt = turn(seat.rank, now);
    return lost;
  }

  step(now: number): Step {
    const announce: Address[] = [];
    const held: Claim[] = [];
    let nextAt = Infinity;
    for (const [address, seat] of this.seats) {
      if (!seat.held && now >= seat.takeAt) this.take(address, seat);
      if (!seat.held) {
        nextAt = Math.min(nextAt, seat.takeAt);
        continue;
      }
      held.push([address, seat.rank]);
      if (now >= seat.announcedAt + (seat.announcementsLeft > 0 ? ANNOUNCE_GAP_MS : REMINDER_MS)) {
        announce.push(address);
        seat.announcementsLeft = Math.max(seat.announcementsLeft - 1, 0);
        seat.announcedAt = now;
      }
    }
    if (held.length + this.farewells.size === 0) return { beat: [], announce, nextAt };
    const beatAt = this.lastBeatAt + (this.hasNews ? MIN_BEAT_GAP_MS : BEAT_MS);
    if (now < beatAt) return { beat: [], announce, nextAt: Math.min(nextAt, beatAt) };
    this.lastBeatAt = now;
    this.hasNews = false;
    return { beat: [...held, ...this.sayFarewells()], announce, nextAt: Math.min(nextAt, now + BEAT_MS) };
  }

  /** Gives everything up, and returns the last beat. */
  resign(): Claim[] {
    this.assign(new Map(), 0);
    return this.sayFarewells();
  }

  private take(address: Address, seat: Seat): void {
    Object.assign(seat, { held: true, announcementsLeft: ANNOUNCEMENTS, announcedAt: -Infinity });
    this.farewells.delete(address);
    this.hasNews = true;
    this.onChange(address, true);
  }

  /** The loser of a double claim says so too: the winner may not have heard it, and must announce itself. */
  private letGo(address: Address, seat: Seat): void {
    seat.held = false;
    this.farewells.set(address, FAREWELLS);
    this.hasNews = true;
    this.onChange(address, false);
  }

  private sayFarewells(): Claim[] {
    return [...this.farewells].map(([address, left]) => {
      if (left > 1) this.farewells.set(address, left - 1);
      else this.farewells.delete(address);
      return [address, LET_GO];
    });
  }
}

const turn = (rank: number, now: number) => now + SILENCE_MS + rank * RANK_STEP_MS;
