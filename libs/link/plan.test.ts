import { expect, test } from "vitest";
import type { Link } from "./links.js";
import { isPortMac, macBytes } from "./mac.js";
import { bridgeEndName, isPortOf, isTemporaryPort, portIdentity, temporaryIdentity } from "./names.js";
import { describePlan, planPort, type Segment } from "./plan.js";

const link = (index: number, name: string, more: Partial<Link> = {}): Link => ({
  index,
  name,
  mac: "02:00:00:00:00:01",
  mtu: 1500,
  up: true,
  carrier: true,
  vlanFiltering: false,
  autoIpv6: true,
  ...more,
});

const links = [
  link(1, "lo", { mac: undefined }),
  link(2, "br0", { kind: "bridge" }),
  link(3, "bond0", { kind: "bond", master: 2 }),
  link(4, "eth0", { master: 3 }),
  link(5, "eth1", { mtu: 9000 }),
  link(6, "trunk", { kind: "bridge", vlanFiltering: true, defaultVlan: 1 }),
  link(7, "strict", { kind: "bridge", vlanFiltering: true }),
  link(8, "ovs-system", { kind: "openvswitch" }),
  link(9, "eth2", { master: 8 }),
  link(10, "red", { kind: "vrf" }),
  link(11, "eth3", { master: 10 }),
];

test.each<[Segment, string, string, number | undefined]>([
  [{ interface: "br0" }, "veth", "br0", undefined],
  [{ interface: "br0", vlan: 0 }, "veth", "br0", undefined],
  [{ interface: "eth0" }, "veth", "br0", undefined],
  [{ interface: "eth1" }, "macvlan", "eth1", undefined],
  [{ interface: "eth3" }, "macvlan", "eth3", undefined],
  [{ interface: "trunk" }, "veth", "trunk", undefined],
  [{ interface: "strict", vlan: 4094 }, "veth", "strict", 4094],
])("%o gets a %s on %s", (segment, kind, parent, vlan) => {
  const { plan } = planPort(links, "node-a", segment);
  expect([plan?.kind, plan?.parent.name, plan?.vlan]).toEqual([kind, parent, vlan]);
});

test.each<[Segment, string, string]>([
  [{ interface: "br9" }, "InterfaceNotFound", "such as br0, eth1, strict, trunk"],
  [{ interface: "lo" }, "UnsupportedInterface", "not Ethernet"],
  [{ interface: "eth2" }, "UnsupportedInterface", "Open vSwitch"],
  [{ interface: "eth1", vlan: 7 }, "VlanNeedsBridge", "eth1.7"],
  [{ interface: "eth0", vlan: 7 }, "VlanFilteringOff", "ip link set br0 type bridge vlan_filtering 1"],
  [{ interface: "strict" }, "NoDefaultVlan", "give the guests' VLAN"],
  [{ interface: "trunk", vlan: 4095 }, "InvalidVlan", "1 to 4094"],
])("%o is refused as %s", (segment, reason, remedy) => {
  expect(planPort(links, "node-a", segment)).toEqual({ problem: { reason, message: expect.stringContaining(remedy) } });
});

test("a plan reads as one line", () => {
  const { plan } = planPort(links, "node-a", { interface: "trunk", vlan: 7 });
  expect(describePlan(plan!)).toBe(`veth ${plan!.name} (${plan!.mac}, MTU 1500) on bridge trunk in VLAN 7`);
});

test("a port's name and MAC never change, or an upgrade would not adopt it", () => {
  expect(portIdentity("a", "br0", undefined)).toEqual({ name: "berth5wmlso74u", mac: "be:27:4d:dd:88:2c" });
});

test("every VLAN of a node has its own name, which fits and is known as that node's", () => {
  const names = Array.from({ length: 4095 }, (_, vlan) => portIdentity("node-a", "a-long-bridge-0", vlan).name);
  expect(new Set(names).size).toBe(4095);
  expect(names.every((name) => bridgeEndName(name).length <= 15 && isPortOf("node-a", name))).toBe(true);
  expect(names.some((name) => isPortOf("node-b", name) || isTemporaryPort(name))).toBe(false);
});

test("every node of a segment has its own MAC, which is known as a port's", () => {
  const macs = Array.from({ length: 500 }, (_, i) => portIdentity(`node-${i}`, "br0", 7).mac);
  expect(new Set(macs).size).toBe(500);
  expect([...macs, temporaryIdentity().mac].every((mac) => isPortMac(macBytes(mac), 0))).toBe(true);
  expect(isPortMac(macBytes("be:27:4c:00:00:01"), 0)).toBe(false);
});
