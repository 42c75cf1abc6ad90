import { expect, test } from "vitest";
import { parseFlags } from "#runtime/flags";
import { commandLine } from "../../command-line.js";
import { hostedCluster } from "./feature.js";

test("at home it needs nothing outside its namespace", () => {
  expect([...hostedCluster.watches, ...hostedCluster.permissions].filter(({ local }) => !local)).toEqual([]);
});

test.each([
  ["--target-kubeconfig: hosted-cluster needs it", []],
  ['"nodes" is not one of resources', ["--target-kubeconfig=a", "--hosted-parts=resources,nodes"]],
  ['"" is not one of resources', ["--target-kubeconfig=a", "--hosted-parts= "]],
])("it does not start: %s", (cause, flags) => {
  const { errors } = parseFlags(commandLine, ["--controllers=hosted-cluster", ...flags]);
  expect(errors).toEqual([expect.stringContaining(cause)]);
});

test("all parts share one watch of the guest's Nodes", () => {
  expect(new Set(hostedCluster.abroad.guest.watches.filter(({ kind }) => kind === "Node")).size).toBe(1);
});
