import { expect, test } from "vitest";
import { IdIndex } from "#identity/id-index";
import { decide } from "./decide.js";

const UUID = "422e4956-ad22-1139-6d72-59cc8f26bc90";
const ID = `metal://${UUID}`;
const SHOUTED = `metal://${UUID.toUpperCase()}`;
const taints = [{ key: "node.cloudprovider.kubernetes.io/uninitialized", effect: "NoSchedule" }];
const detected = { source: "DMI", value: "aws:///z/i-1" };

interface Given {
  report?: object;
  spec?: object;
  held?: Record<string, string>;
  proposed?: Record<string, string>;
  kubelet?: string;
  adopt?: boolean;
}

function index(ids: Record<string, string> = {}) {
  const result = new IdIndex();
  for (const [node, id] of Object.entries(ids)) result.set(node, id);
  return result;
}

test.each<[string, Given, string | undefined]>([
  ["a template's ID", {}, "write"],
  ["a detected ID", { report: detected }, undefined],
  ["a detected ID, adopting", { report: detected, adopt: true }, "write"],
  ["no platform, adopting", { report: { source: undefined, value: undefined }, adopt: true }, undefined],
  ["a template without its value", { report: { value: undefined, problem: "why" } }, "Unavailable"],
  ["the same ID in capitals", { spec: { providerID: SHOUTED } }, "Matches"],
  ["another ID", { spec: { providerID: "metal://x" } }, "Mismatch"],
  ["another instance, unasked", { report: detected, spec: { providerID: "aws:///z/i-2" } }, "Mismatch"],
  ["another spelling, unasked", { report: detected, spec: { providerID: "aws:////i-1" } }, undefined],
  ["another scheme, unasked", { report: detected, spec: { providerID: "k3s://a" } }, undefined],
  ["a placeholder", { report: { value: `metal://${"0".repeat(32)}` } }, "Placeholder"],
  ["no scheme", { report: { value: "a b" } }, "Malformed"],
  ["a cloud controller's node", { spec: { taints } }, "AwaitsCloudController"],
  ["held in capitals", { held: { b: SHOUTED } }, "Duplicate"],
  ["reported by a clone", { proposed: { b: ID } }, "Duplicate"],
  ["names that differ in case", { report: { value: "metal://a" }, held: { b: "metal://A" } }, "write"],
  ["the kubelet's machine", { kubelet: UUID.toUpperCase() }, "write"],
  ["a report from the last machine of this name", { kubelet: UUID.replace("4", "5") }, "OtherMachine"],
])("%s", (_, { report, spec, held, proposed, kubelet, adopt = false }, expected) => {
  const metadata = { name: "a" };
  const providerID = { source: "Template" as const, value: ID, ...report };
  const { write, verdict } = decide(
    { metadata, spec, status: { nodeInfo: { systemUUID: kubelet } } },
    { metadata, spec: {}, status: { providerID, identity: { systemUUID: UUID } } },
    { held: index(held), proposed: index({ a: providerID.value, ...proposed }) },
    adopt,
  );
  expect(write ? "write" : verdict?.reason).toBe(expected);
});
