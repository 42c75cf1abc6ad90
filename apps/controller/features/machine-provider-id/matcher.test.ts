import { expect, test } from "vitest";
import { Matcher } from "./matcher.js";

const UUID = "56492e42-22ad-3911-6d72-59cc8f26bc90";
const SWAPPED = "422e4956-ad22-1139-6d72-59cc8f26bc90";
const ID = `vsphere://${UUID}`;

const node = (name, { id, uuid, label, address, taint } = {}) => ({
  metadata: { name, labels: { "k0smotron.io/machine-name": label } },
  spec: { providerID: id, taints: taint && [{ key: taint }] },
  status: { nodeInfo: { systemUUID: uuid }, addresses: address && [{ address }] },
});

function matcherOf(nodes, others = {}) {
  const matcher = new Matcher((name) => nodes.find(({ metadata }) => metadata.name === name));
  for (const [name, facts] of Object.entries({ m: { providerID: ID, addresses: ["10.0.0.1"] }, ...others }))
    matcher.setMachine(name, facts);
  for (const each of nodes) matcher.setNode(each.metadata.name, each);
  return matcher;
}

function outcome(nodes, others) {
  const { node: chosen, verdict } = matcherOf(nodes, others).decide("m", ID);
  return chosen?.metadata.name ?? verdict?.reason;
}

test("the strongest match wins, in whatever order the Nodes come", () => {
  const ranked = [
    node("has-it", { id: `vsphere://${UUID.toUpperCase()}` }),
    node("by-uuid", { uuid: SWAPPED.toUpperCase() }),
    node("by-label", { label: "m" }),
    node("m"),
    node("by-address", { address: "10.0.0.1" }),
    node("stranger", { address: "10.0.0.2" }),
  ];
  for (const [i, wanted] of ["Matches", "by-uuid", "by-label", "m", "by-address", undefined].entries()) {
    expect(outcome(ranked.slice(i))).toBe(wanted);
    expect(outcome(ranked.slice(i).toReversed())).toBe(wanted);
  }
});

test.each([
  ["clones", [node("a", { uuid: UUID }), node("m", { uuid: UUID })], {}, "Ambiguous"],
  ["a Node that is better another's", [node("n", { address: "10.0.0.1" })], { n: { addresses: [] } }, "Ambiguous"],
  ["a shared address", [node("a", { address: "10.0.0.1" })], { n: { addresses: ["10.0.0.1"] } }, "Ambiguous"],
  ["a weaker rival", [node("m", { address: "10.0.0.2" })], { n: { addresses: ["10.0.0.2"] } }, "m"],
  ["two Machines with one ID", [node("m")], { n: { providerID: ID, addresses: [] } }, "Duplicate"],
  ["a Node with another ID", [node("m", { id: "metal://old" })], {}, "Mismatch"],
  [
    "a cloud's Node",
    [node("m", { taint: "node.cloudprovider.kubernetes.io/uninitialized" })],
    {},
    "AwaitsCloudController",
  ],
])("%s", (_case, nodes, others, wanted) => {
  expect(outcome(nodes, others)).toBe(wanted);
});

test("a change wakes only the Machines that it concerns", () => {
  const matcher = matcherOf([node("n", { address: "10.0.0.1" })], { n: { addresses: [] }, far: { addresses: [] } });
  expect(matcher.setNode("stranger", node("stranger"))).toEqual([]);
  expect(matcher.setMachine("n", undefined)).toEqual(["m"]);
});
