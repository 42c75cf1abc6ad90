import { expect, test } from "vitest";
import { claimStatus } from "./status.js";

const problem = { reason: "AddressTaken", message: "Cause." };
const OUTCOMES = { good: { address: 0x0a000005 }, refused: { problem }, kept: { address: 0x0a000006, problem } };

/** Each NIC is named for its outcome. */
function statusOf(names) {
  const networkConfigs = names.map((interfaceName) => ({
    interfaceName,
    networkName: "lab",
    macAddress: "5254.00AB.0001",
  }));
  const claim = { metadata: { namespace: "team", name: "vm" }, spec: { vmName: "vm", networkConfigs } };
  return claimStatus(claim, ({ owner }) => OUTCOMES[owner.split("/").at(-1)], 0);
}

test.for([
  [[], "False", "NoNics", /lists no NIC/, []],
  [["good"], "True", "Allocated", /Every NIC/, ["Allocated 10.0.0.5"]],
  [["refused", "good"], "False", "AddressTaken", /^NIC refused: Cause\.$/, ["Pending undefined", "Allocated 10.0.0.5"]],
  [["kept"], "False", "AddressTaken", /^NIC kept/, ["Pending 10.0.0.6"]],
  [["good", "good"], "False", "DuplicateNic", /Remove one/, ["Allocated 10.0.0.5", "Pending undefined"]],
])("NICs %j are %s: %s", ([names, status, reason, message, nics]) => {
  const { conditions, networkConfigs } = statusOf(names);
  expect(conditions).toMatchObject([{ type: "Allocated", status, reason, message: expect.stringMatching(message) }]);
  expect(networkConfigs.map(({ state, allocatedIPAddress }) => `${state} ${allocatedIPAddress}`)).toEqual(nics);
});

test("names are written in full, and MACs in one form", () => {
  expect(statusOf(["good"]).networkConfigs).toMatchObject([
    { networkName: "team/lab", macAddress: "52:54:00:ab:00:01" },
  ]);
});

test("nothing is reported while a NIC is undecided", () => {
  expect(statusOf(["good", "undecided"])).toBeUndefined();
});
