import { expect, test } from "vitest";
import { elect } from "./elect.js";

/** A capital letter is a Ready node. */
const members = (letters) =>
  letters.split("").map((letter) => ({
    metadata: { name: letter.toLowerCase() },
    status: {
      addresses: [{ type: "InternalIP", address: "10.0.0.1" }],
      conditions: [{ type: "Ready", status: letter < "a" ? "True" : "Unknown" }],
    },
  }));

test.each([
  ["the first ready candidate", "aBC", { candidates: ["a", "x", "c", "b"] }, "", "c", "Elected"],
  ["any member by default", "aBC", { replicas: 3 }, "", "bc", "Elected"],
  ["the incumbent before a better one", "ABC", { replicas: 2 }, "c", "ca", "Elected"],
  ["a replacement for a dead one", "aBC", {}, "a", "b", "Elected"],
  ["the same ones while the site is cut off", "abc", { replicas: 2 }, "cb", "cb", "NoneReady"],
  ["no incumbent that has stopped being a candidate", "AB", { candidates: ["b"] }, "a", "b", "Elected"],
  ["nobody from outside the site", "A", { candidates: ["x"] }, "x", "", "NoCandidate"],
])("elects %s", (_name, nodes, gateway, incumbents, want, reason) => {
  const { gateways, verdict } = elect(
    { spec: { gateway }, status: { gateways: incumbents.split("").map((node) => ({ node })) } },
    members(nodes),
  );
  expect([gateways.map(({ node }) => node).join(""), verdict.reason]).toEqual([want, reason]);
});
