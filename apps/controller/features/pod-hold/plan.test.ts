import { expect, test } from "vitest";
import { MAX_NEIGHBOURS } from "#api/names";
import { planSite } from "./plan.js";

const HOUR = 3_600_000;
const iso = (ms) => new Date(ms).toISOString();
const live = (address, more) => ({
  name: `n${address}`,
  address,
  silent: false,
  since: 0,
  agentAlive: true,
  before: {},
  reports: [],
  ...more,
});
const silent = (address, more) => live(address, { silent: true, since: 1000, agentAlive: false, ...more });
const order = { node: "n10", address: "0.0.0.10", silentSince: iso(1000), askedAt: iso(2000) };
const says = (result, { askedAt = order.askedAt, ...given } = {}) => ({
  before: { neighbours: [{ ...order, ...given }] },
  reports: [{ node: "n10", askedAt, result }],
});

test.each([
  ["asks the three nearest", [1, 8, 9, 12, 30].map((n) => live(n)), "Asking", ["n8", "n9", "n12"]],
  ["asks no dead agent", [live(9, { agentAlive: false })], "NoWitness", []],
  [
    "keeps a witness that is not the nearest",
    [live(8), live(9), live(11), live(90, says("Heard"))],
    "Heard",
    ["n9", "n11", "n90"],
  ],
  [
    "asks one more for one off the network",
    [live(8), live(9, says("NoInterface")), live(11), live(90), live(91)],
    "Asking",
    ["n8", "n9", "n11", "n90"],
  ],
  ["believes a live witness", [live(9, says("Missed"))], "Missed", ["n9"]],
  ["ignores a dead witness", [live(9, { ...says("Missed"), agentAlive: false })], "NoWitness", []],
  ["ignores an earlier outage", [live(9, says("Missed", { silentSince: iso(5) }))], "Asking", ["n9"]],
  ["ignores an earlier order", [live(9, says("Missed", { askedAt: iso(1500) }))], "Asking", ["n9"]],
  ["ignores a former address", [live(9, says("Missed", { address: "0.0.0.77" }))], "Asking", ["n9"]],
  ["doubts the first node back", [live(9, { ...says("Missed"), since: 1900 })], "Asking", ["n9"]],
  ["doubts an agent back before its kubelet", [live(9, { ...says("Missed"), silent: true })], "Asking", ["n9"]],
])("%s", (_name, others, state, asked) => {
  const { plans } = planSite([silent(10), ...others], HOUR, 3000);
  expect(plans.get("n10").hold).toEqual({ state, silentSince: iso(1000) });
  const askedOf = [...plans].filter(([, { neighbours }]) => neighbours?.some(({ node }) => node === "n10"));
  expect(askedOf.map(([name]) => name)).toEqual(asked);
});

test("a node is no witness for itself", () => {
  expect(planSite([silent(10, { agentAlive: true })], HOUR, 3000).plans.get("n10").hold.state).toBe("NoWitness");
});

test("a release does not carry over to the next outage", () => {
  const before = { hold: { state: "Missed", silentSince: iso(5) } };
  expect(planSite([silent(10, { before })], HOUR, 3000).plans.get("n10").hold.state).toBe("NoWitness");
});

test("nobody is asked once the hold is over", () => {
  expect(planSite([silent(10), live(9)], 1, 3000).plans.get("n9")).toEqual({ hold: { state: "Connected" } });
});

test("an agent's list is bounded, and a plan follows from itself", () => {
  const members = [live(1), ...Array.from({ length: 300 }, (_, n) => silent(n + 2))];
  const { plans } = planSite(members, HOUR, 3000);
  expect(plans.get("n1").neighbours).toHaveLength(MAX_NEIGHBOURS);
  const later = members.map((member) => ({ ...member, before: plans.get(member.name) }));
  expect(planSite(later, HOUR, 9000).plans).toEqual(plans);
});
