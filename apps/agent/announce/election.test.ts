import fc from "fast-check";
import { expect, test } from "vitest";
import { BEAT_MS, type Claim, Election, REMINDER_MS, SILENCE_MS } from "./election.js";

const ADDRESS = 7;
const TICK_MS = 10;

/** Candidates for one address. Like an agent, each steps only when it has asked to. Frames take a tick. */
class Segment {
  now = 0;
  /** Whether a frame gets through. */
  carries = (_from: number, _to: number) => true;
  readonly announcements: { node: number; at: number }[] = [];
  readonly nodes = new Map<number, { election: Election; nextAt: number }>();
  beats = 0;
  private inFlight: [number, Claim[]][] = [];

  constructor(...ranks: number[]) {
    ranks.forEach((rank, node) => this.start(node, rank));
  }

  get holders() {
    return [...this.nodes].filter(([, { election }]) => election.holds(ADDRESS)).map(([node]) => node);
  }

  start(node: number, rank: number) {
    this.nodes.set(node, { election: new Election(node), nextAt: 0 });
    this.assign(node, rank);
  }

  assign(node: number, rank?: number) {
    const one = this.nodes.get(node)!;
    one.election.assign(new Map(rank === undefined ? [] : [[ADDRESS, rank]]), this.now);
    one.nextAt = 0;
  }

  stop(node: number) {
    this.inFlight.push([node, this.nodes.get(node)!.election.resign()]);
    this.nodes.delete(node);
  }

  run(ms: number) {
    for (const end = this.now + ms; this.now < end; this.now += TICK_MS) {
      for (const [from, claims] of this.inFlight.splice(0)) this.deliver(from, claims);
      for (const [node, one] of this.nodes) {
        if (one.nextAt > this.now) continue;
        const { beat, announce, nextAt } = one.election.step(this.now);
        one.nextAt = nextAt;
        this.inFlight.push([node, beat]);
        if (beat.length > 0) this.beats++;
        if (announce.length > 0) this.announcements.push({ node, at: this.now });
      }
    }
    return this;
  }

  private deliver(from: number, claims: Claim[]) {
    for (const [to, one] of this.nodes) {
      if (!this.carries(from, to)) continue;
      for (const claim of claims) if (one.election.hear(from, ...claim, this.now)) one.nextAt = 0;
    }
  }
}

test("the first in rank listens, takes the address, and announces it four times", () => {
  const segment = new Segment(2, 0, 1);
  expect(segment.run(SILENCE_MS).holders).toEqual([]);
  expect(segment.run(10_000).holders).toEqual([1]);
  expect(segment.announcements.map(({ node }) => node)).toEqual([1, 1, 1, 1]);
});

test("at rest, only the holder sends, once a beat", () => {
  const segment = new Segment(0, 1, 2).run(10_000);
  segment.beats = 0;
  expect(segment.run(10 * BEAT_MS).beats).toBe(10);
});

test.each([1, 2, 3, 4])("when the first %i of five die at once, the next takes over within 2.5 s", (dead) => {
  const segment = new Segment(0, 1, 2, 3, 4).run(SILENCE_MS + 2 * TICK_MS);
  for (let node = 0; node < dead; node++) segment.nodes.delete(node);
  expect(segment.run(2500).holders).toEqual([dead]);
});

test("three lost beats move nothing", () => {
  const segment = new Segment(0, 1).run(SILENCE_MS + 2 * TICK_MS);
  segment.carries = () => false;
  segment.run(3 * BEAT_MS).carries = () => true;
  expect(segment.run(5000).announcements.filter(({ node }) => node !== 0)).toEqual([]);
});

test("a better candidate that returns leaves the holder alone", () => {
  const segment = new Segment(1).run(5000);
  segment.start(1, 0);
  expect(segment.run(10_000).holders).toEqual([0]);
});

test.each([
  ["stops", (segment: Segment) => segment.stop(0)],
  ["is no longer a candidate", (segment: Segment) => segment.assign(0)],
])("a holder that %s hands over at once", (_name, leave) => {
  const segment = new Segment(0, 1, 2).run(5000);
  leave(segment);
  expect(segment.run(200).holders).toEqual([1]);
});

test("of two holders that meet, the better in rank stays and announces itself at once", () => {
  const segment = new Segment(1, 0);
  segment.carries = () => false;
  expect(segment.run(10_000).holders).toEqual([0, 1]);
  segment.announcements.length = 0;
  segment.carries = () => true;
  expect(segment.run(BEAT_MS + 3 * TICK_MS).holders).toEqual([1]);
  expect(segment.announcements).toMatchObject([{ node: 1 }]);
});

test("a healed partition ends with one holder, which has the last word", () => {
  const five = <T>(each: fc.Arbitrary<T>) => fc.array(each, { minLength: 5, maxLength: 5 });
  const ranks = five(fc.nat(4));
  // Links fail in one direction at a time, and nodes that are cut off disagree about ranks.
  const trouble = fc.record({ links: five(five(fc.boolean())), ranks, restarted: fc.nat(9), ms: fc.nat(4000) });
  const heals = fc.property(ranks, fc.array(trouble, { minLength: 1, maxLength: 4 }), (first, troubles) => {
    const segment = new Segment(...first);
    for (const { links, ranks: later, restarted, ms } of troubles) {
      segment.carries = (from, to) => links[from]![to]!;
      later.forEach((rank, node) => (node === restarted ? segment.start(node, rank) : segment.assign(node, rank)));
      segment.run(ms);
    }
    segment.carries = () => true;
    expect(segment.run(BEAT_MS + 3 * TICK_MS).holders.length).toBeLessThanOrEqual(1);
    const { holders } = segment.run(2500);
    expect(holders).toHaveLength(1);
    expect(segment.run(REMINDER_MS).holders).toEqual(holders);
    expect(segment.announcements.at(-1)?.node).toBe(holders[0]);
  });
  fc.assert(heals, { seed: 1, numRuns: 300 });
});
