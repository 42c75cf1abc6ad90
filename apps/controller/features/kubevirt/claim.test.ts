import { expect, test } from "vitest";
import { STATIC_NICS } from "#kubevirt/annotations";
import { readMachine } from "#kubevirt/machine";
import { vm, vmi } from "#kubevirt/machine.fixture";
import { wantedNics } from "./claim.js";

const [A, B, C] = ["52:54:00:00:00:0a", "52:54:00:00:00:0b", "52:54:00:00:00:0c"];
const lab = (more) => ({ network: "lab", ...more });
const MACS = "harvesterhci.io/mac-address";
const STATIC = "static-ip.harvesterhci.io/nic-1";
const existing = (item, staticNics) => ({
  metadata: { namespace: "default", annotations: { [STATIC_NICS]: staticNics } },
  spec: { networkConfigs: [{ networkName: "default/lab", interfaceName: "nic-1", macAddress: A, ...item }] },
});
const one = (annotations, nic = { mac: A }) => vm("m", [lab(nic)], annotations);

test.each([
  [
    "the spec's MAC first",
    { vm: one({ [MACS]: `{"nic-1":"${B}"}` }, { mac: "52-54-00-00-00-0A" }), vmi: vmi("m", [lab({ running: C })]) },
    [`nic-1 ${A}`],
  ],
  [
    "then the annotation's",
    { vm: one({ [MACS]: `{"nic-1":"${B}"}` }, {}), vmi: vmi("m", [lab({ running: C })]) },
    [`nic-1 ${B}`],
  ],
  ["then the instance's", { vm: one({}, {}), vmi: vmi("m", [lab({ running: C })]) }, [`nic-1 ${C}`]],
  ["then the claim's", { vm: one({}, {}), claim: existing() }, [`nic-1 ${A}`]],
  ["nothing without a MAC", { vm: one({}, {}) }, []],
  [
    "nothing for the pod network or one without a pool",
    { vm: vm("m", [{ mac: A }, { name: "b", network: "other", mac: B }]) },
    [],
  ],
  [
    "a NIC whose pool has gone",
    { vm: vm("m", [{ network: "other", mac: A }]), claim: existing({ networkName: "other" }) },
    [`nic-1 ${A}`],
  ],
  ["an instance with no VM", { vmi: vmi("m", [lab({ mac: A })], { [STATIC]: "10.0.0.5" }) }, [`nic-1 ${A} 10.0.0.5`]],
  ["a NIC that only the instance still has", { vm: vm("m", []), vmi: vmi("m", [lab({ running: A })]) }, [`nic-1 ${A}`]],
  [
    "nothing once it is unplugged",
    { vm: one({}, { mac: A, state: "absent" }), vmi: vmi("m", [lab({ mac: A, state: "absent" })]) },
    [],
  ],
  [
    "berth's static address over Harvester's",
    { vm: one({ [STATIC]: "10.0.0.5", "static-ip.berth.dev/nic-1": " 10.0.0.6/24\n" }) },
    [`nic-1 ${A} 10.0.0.6`],
  ],
  [
    "no static address once its annotation goes",
    { vm: one({}), claim: existing({ ipAddress: "10.0.0.5" }, "nic-1") },
    [`nic-1 ${A}`],
  ],
  [
    "an imported static address",
    { vm: one({}), claim: existing({ interfaceName: undefined, ipAddress: "10.0.0.5" }) },
    [`nic-1 ${A} 10.0.0.5`],
  ],
  ["nothing for a VM that opts out", { vm: one({ "berth.dev/ignore": "True" }), claim: existing() }, []],
  [
    "the NICs that do not opt out",
    { vm: vm("m", [lab({ mac: A }), lab({ name: "b", mac: B })], { "berth.dev/ignore": " nic-1," }) },
    [`b ${B}`],
  ],
  ["no other address for a mistyped one", { vm: one({ [STATIC]: "10.0.0.500" }) }, [], STATIC],
  [
    "the old address for a mistyped one",
    { vm: one({ [STATIC]: "x" }), claim: existing({ ipAddress: "10.0.0.5" }, "nic-1") },
    [`nic-1 ${A} 10.0.0.5`],
    STATIC,
  ],
  [
    "the good NIC beside a bad MAC",
    { vm: vm("m", [lab({ mac: "01:00:00:00:00:01" }), lab({ name: "b", mac: B })]) },
    [`b ${B}`],
    "not a unicast MAC",
  ],
  ["the spec's MAC despite a broken annotation", { vm: one({ [MACS]: "null" }) }, [`nic-1 ${A}`], MACS],
  [
    "a NIC despite an annotation for none",
    { vm: one({ "static-ip.berth.dev/eth0": "10.0.0.5" }) },
    [`nic-1 ${A}`],
    "The NICs are nic-1",
  ],
  ["a NIC despite a bad host name", { vm: one({ "berth.dev/hostname": "a b" }) }, [`nic-1 ${A}`], "not a host name"],
])("lists %s", (_name, given, want, fault) => {
  const { networkConfigs, faults } = wantedNics(
    readMachine(given.vm, given.vmi),
    given.claim,
    (network) => network === "default/lab",
  );
  expect(
    networkConfigs.map(({ interfaceName, macAddress, ipAddress }) =>
      [interfaceName, macAddress, ipAddress].filter(Boolean).join(" "),
    ),
  ).toEqual(want);
  expect(faults).toEqual(fault ? [expect.stringContaining(fault)] : []);
});
