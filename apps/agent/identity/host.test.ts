import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { toAddress } from "#ipam/address";
import type { Link } from "#link/links";
import { hostTree } from "./host.fixture.js";
import { identifyHost } from "./host.js";
import { ownInterfaces } from "./interfaces.js";

const folder = mkdtempSync(join(tmpdir(), "identity-"));
afterAll(() => rmSync(folder, { recursive: true }));

const UUID = "56492e42-22ad-3911-6d72-59cc8f26bc90";
const VSPHERE = "vsphere://422e4956-ad22-1139-6d72-59cc8f26bc90";
const vmware = { sys_vendor: "VMware, Inc.", product_uuid: UUID };
const product_serial = "VMware-42 2e 49 56 ad 22 11 39-6d 72 59 cc 8f 26 bc 90";
const nova = { product_name: "OpenStack Nova", product_uuid: UUID.toUpperCase() };
const cloud = (cloud_name: string, instance_id: string) =>
  JSON.stringify({ v1: { cloud_name, instance_id, availability_zone: "eu-west-1a" } });
const identify = (dmi: Record<string, string>, data?: string, providerIdTemplate?: string) =>
  identifyHost({ nodeName: "a", hostRoot: hostTree(folder, dmi, data), providerIdTemplate });

test.each<[string, string, Record<string, string>, string?]>([
  ["aws:///eu-west-1a/i-0c912bfd4048b97e5", "CloudInit", {}, cloud("aws", "i-0c912bfd4048b97e5")],
  [`openstack:///${UUID}`, "CloudInit", {}, cloud("openstack", UUID)],
  [`openstack:///${UUID}`, "DMI", nova, "{ cut short"],
  ["hcloud://4711", "CloudInit", {}, cloud("hetzner", "4711")],
  ["hcloud://4711", "DMI", { sys_vendor: "Hetzner", product_name: "vServer", product_serial: "4711" }],
  [VSPHERE, "DMI", vmware],
  [VSPHERE, "DMI", { ...vmware, product_serial, product_uuid: VSPHERE.slice(10) }],
])("detects %s from %s", (providerID, source, dmi, data) => {
  expect(identify(dmi, data)).toMatchObject({ providerID, source });
});

test.each<[string, Record<string, string>, string?]>([
  ["no platform", { sys_vendor: "QEMU", product_uuid: UUID }, cloud("unknown", "i-0c912bfd")],
  ["no platform", {}, cloud("openstack", "iid-dsopenstack")],
  ["needs the zone", { sys_vendor: "Amazon EC2" }],
  ["placeholder", { ...vmware, product_uuid: "03000200-0400-0500-0006-000700080009" }],
])("says why there is no ID: %s", (cause, dmi, data) => {
  const { providerID, problem } = identify(dmi, data);
  expect([providerID, problem]).toEqual([undefined, expect.stringContaining(cause)]);
});

test("a template that fails does not fall back to detection", () => {
  const { providerID, source } = identify(nova, undefined, "metal://{serial}");
  expect([providerID, source]).toEqual([undefined, "Template"]);
});

test("only the host's own interfaces are reported", () => {
  const link = (index: number, more: Partial<Link> = {}) => ({ index, mac: `mac${index}`, ...more }) as Link;
  const on = (index: number, text: string, prefixLength = 24) => ({ index, address: toAddress(text), prefixLength });
  const links = [
    link(1, { mac: undefined }),
    link(2, { master: 3 }),
    link(3, { kind: "bond", master: 4 }),
    link(4, { kind: "bridge" }),
    link(5, { kind: "vlan", parent: 4 }),
    link(6, { kind: "bridge" }),
    link(7, { kind: "veth", master: 6 }),
    link(8, { kind: "veth" }),
    link(9, { kind: "macvlan", parent: 2 }),
    link(10, { kind: "tun", master: 4 }),
  ];
  const addresses = [
    on(1, "127.0.0.1"),
    on(4, "169.254.0.1"),
    on(4, "10.0.0.4"),
    on(4, "10.0.0.99", 32),
    on(5, "10.5.0.4"),
    on(6, "10.244.0.1"),
    on(8, "10.244.1.1", 32),
  ];
  expect(ownInterfaces(links, addresses)).toEqual({ macAddresses: ["mac2"], addresses: ["10.0.0.4", "10.5.0.4"] });
  const many = Array.from({ length: 100 }, (_, index) => link(index));
  expect(ownInterfaces(many, []).macAddresses).toHaveLength(32);
});
