import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { accept, readReply } from "#dhcp/client";
import { formatMac } from "#dhcp/mac";
import { formatAddress } from "#ipam/address";
import { arpSender, arpTarget } from "#link/arp";
import { macText } from "#link/mac";
import { ADDRESS, arpRequest, blockWith, GUEST, poolsOf, SERVER, Segment } from "./segment.fixture.js";
import { MAX_WAITING_EACH } from "./waiting-room.js";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const EVERYONE = "ff:ff:ff:ff:ff:ff";
const OWN = "be:27:4d:00:00:01";
const DEAD_SIBLING = "be:27:4d:00:00:ff";
const STRANGER = "52:54:00:00:00:99";
const standbys = () => new Segment("Standby", "Standby", "Standby", "Standby");
const arpOf = (frame) => [formatAddress(arpSender(frame, 0)), formatAddress(arpTarget(frame, 0))];

test.each([
  ["Primary", EVERYONE, 1, 1],
  ["Primary", DEAD_SIBLING, 1, 1],
  ["Primary", STRANGER, 0, 0],
  ["Secondary", EVERYONE, 1, 0],
  ["Secondary", DEAD_SIBLING, 1, 1],
  ["Standby", EVERYONE, 0, 0],
  ["Standby", DEAD_SIBLING, 0, 0],
  ["Standby", OWN, 1, 1],
])("a %s's answers to a first try sent to %s: %i for DHCP, %i for ARP", (role, to, dhcp, arp) => {
  const segment = new Segment(role);
  expect(segment.ask({ type: "REQUEST", ciaddr: ADDRESS, to: { mac: to } }, 1000)).toHaveLength(dhcp);
  expect(segment.play(arpRequest(GUEST, ADDRESS, SERVER, to), 1000)).toHaveLength(arp);
  const drops = Object.values(segment.agents[0].dropped).reduce((sum, count) => sum + count);
  expect(drops).toBe(2 - dhcp - arp);
});

describe("stand-bys", () => {
  test.each([
    [500, 0],
    [1000, 1],
    [70_000, 1],
    [71_000, 0],
  ])("asking again after %i ms gets %i answers", (gap, answers) => {
    const segment = standbys();
    expect(segment.ask({}, gap)).toEqual([]);
    expect(segment.ask({ xid: 2, secs: 9 }, 510)).toHaveLength(answers);
  });

  test("the one that answers broadcasts, sees the exchange through, and then stands by again", () => {
    const segment = standbys();
    segment.ask({}, 2000);
    const [offer] = segment.ask({}, 510);
    expect(offer).toMatchObject({ address: ADDRESS, to: { mac: EVERYONE } });
    expect(segment.ask(accept(offer), 0)).toMatchObject([{ type: "ACK", from: offer.from, to: { mac: EVERYONE } }]);
    expect(segment.agents.map(({ dropped }) => dropped.SiblingAnswered).toSorted((a, b) => a - b)).toEqual([
      0, 1, 1, 1,
    ]);
    expect(segment.ask({}, 510)).toEqual([]);
  });

  test("a NAK is followed through to the new lease", () => {
    const segment = standbys();
    const reboot = { type: "REQUEST", requested: "10.20.0.99" };
    segment.ask(reboot, 2000);
    expect(segment.ask(reboot, 510)).toMatchObject([{ type: "NAK" }]);
    expect(segment.ask(accept(segment.ask({})[0]))).toMatchObject([{ type: "ACK" }]);
  });

  test("a client that asks faster than once a second is still answered", () => {
    const segment = new Segment("Standby");
    expect([1, 2, 3, 4, 5, 6].flatMap(() => segment.ask({}, 300))).not.toEqual([]);
  });

  test("they keep out of exchanges that a speaker completes", () => {
    const segment = new Segment("Primary", "Standby");
    for (const broadcast of [false, false, true, true]) segment.ask(accept(segment.ask({ broadcast })[0]), 5000);
    segment.ask({ type: "REQUEST", ciaddr: ADDRESS }, 5000);
    expect(segment.agents[1].shared.counters.standbyAnswers).toBe(0);
  });

  test("one answers a repeated ARP request, through a flood of made-up MACs", () => {
    const segment = new Segment("Secondary", "Standby", "Standby");
    expect(segment.play(arpRequest(GUEST, ADDRESS, SERVER), 500)).toEqual([]);
    for (let i = 0; i < 20_000; i++) segment.deliver(arpRequest(formatMac(0x020000000000 + i), ADDRESS, SERVER));
    const replies = segment.play(arpRequest(GUEST, ADDRESS, SERVER), 510);
    expect(replies.map((frame) => [macText(frame), ...arpOf(frame)])).toEqual([[EVERYONE, SERVER, ADDRESS]]);
  });
});

describe("out of touch", () => {
  function cutOff() {
    const segment = new Segment("Primary");
    segment.agents[0].shared.inTouch = false;
    return segment;
  }

  test("an answer follows a probe by 50 ms, and one probe does for the exchange", () => {
    const segment = cutOff();
    expect(segment.ask({}, 49)).toEqual([]);
    expect(segment.sent.map(arpOf)).toEqual([["0.0.0.0", ADDRESS]]);
    vi.advanceTimersByTime(5);
    expect(segment.ask(accept(readReply(segment.sent[1])), 55)).toMatchObject([{ type: "ACK" }]);
    expect(segment.sent).toHaveLength(1);
  });

  test.each([
    [GUEST, 1],
    [STRANGER, 0],
  ])("when %s has the address, there are %i answers", (holder, answers) => {
    const segment = cutOff();
    segment.ask({ type: "REQUEST", ciaddr: ADDRESS }, 10);
    expect(segment.play(arpRequest(holder, ADDRESS, ADDRESS), 100)).toHaveLength(answers);
    expect(segment.agents[0].dropped.AddressInUse).toBe(1 - answers);
  });

  test("there is no NAK", () => {
    const segment = cutOff();
    expect(segment.ask({ type: "REQUEST", requested: "10.20.0.99" }, 1000)).toEqual([]);
    expect(segment.agents[0].dropped.OutOfTouch).toBe(1);
  });

  test("a fresh agent's NAK stops the ACK", () => {
    const segment = cutOff();
    segment.add("Secondary");
    segment.agents[1].shared.table.put(blockWith({ "10.20.0.11": GUEST }));
    expect(segment.ask({ type: "REQUEST", requested: ADDRESS }, 1000)).toMatchObject([{ type: "NAK" }]);
  });

  test("one machine's flood takes bounded room, and another machine is still answered", () => {
    const segment = cutOff();
    segment.agents[0].shared.table.put(blockWith({ "10.20.1.1": STRANGER }));
    for (let i = 0; i < 1000; i++) segment.ask({});
    expect(segment.agents[0].dropped.Busy).toBe(1000 - MAX_WAITING_EACH);
    expect(segment.ask({ mac: STRANGER }, 60)).toContainEqual(expect.objectContaining({ address: "10.20.1.1" }));
  });
});

describe("serverIP", () => {
  test.each([
    ["a machine", { mac: STRANGER }, 0],
    ["a paused machine", { mac: STRANGER, paused: true }, 0],
    ["a machine that is gone", { mac: STRANGER, releasedAt: "2026-01-02T00:00:00Z" }, 1],
    ["the pool itself", {}, 1],
  ])("held by %s", (_name, entry, frames) => {
    const segment = new Segment("Primary");
    const [{ shared, responder }] = segment.agents;
    shared.table.put(blockWith({ [SERVER]: entry }));
    responder.arp.announce(true);
    expect(segment.sent).toHaveLength(frames);
    expect(segment.play(arpRequest(GUEST, ADDRESS, SERVER))).toHaveLength(frames);
  });

  test("is announced twice on becoming Primary, and never from a role that may be old", () => {
    const segment = new Segment("Secondary");
    const [{ shared, station, responder }] = segment.agents;
    const announcements = (role, inTouch) => {
      station.pools = poolsOf({ role });
      shared.inTouch = inTouch;
      segment.sent = [];
      responder.arp.announce(true);
      vi.advanceTimersByTime(10_000);
      return segment.sent.map(arpOf);
    };
    expect(announcements("Secondary", true)).toEqual([]);
    expect(announcements("Primary", false)).toEqual([]);
    expect(announcements("Primary", true)).toEqual(Array(2).fill([SERVER, SERVER]));
    expect(announcements("Primary", true)).toEqual([]);
    expect(announcements("Standby", true)).toEqual([]);
    expect(announcements("Primary", true)).toHaveLength(2);
  });

  test("leads to a stopping Primary until its successor announces it, and is not announced back", () => {
    const segment = new Segment("Primary", "Secondary");
    const [old, next] = segment.agents;
    old.responder.arp.announce(true);
    old.shared.leaving = true;
    segment.play(arpRequest(next.mac, "0.0.0.0", SERVER));
    expect(old.responder.arp.drawsRenewals).toBe(true);

    next.station.pools = poolsOf({ role: "Primary" });
    next.responder.arp.announce(true);
    vi.advanceTimersByTime(10_000);
    expect(segment.sent.map((frame) => macText(frame, 6))).toEqual([next.mac, next.mac]);
    expect([old, next].map(({ responder }) => responder.arp.drawsRenewals)).toEqual([false, true]);
    expect(old.shared.onRelieved).toHaveBeenCalledOnce();
  });
});
