import { expect, test } from "vitest";
import { toAddress } from "#ipam/address";
import { parseCIDR } from "#ipam/ranges";
import { judge, MAX_PROBED, targetsOf } from "./judge.js";

const HOST_MAC = "02:00:00:00:00:01";
const pool = (cidr) => ({
  facts: { name: "default/lab", source: "IPPool", cidr },
  dynamic: [parseCIDR(cidr)],
  holders: new Map(),
});
const site = (pools, ...addresses) => ({
  place: "br0",
  parent: { name: "br0", index: 3, mac: HOST_MAC },
  pools,
  hostAddresses: addresses.map((address) => ({ index: 3, address: toAddress(address) })),
});
const heard = (address, macs, carried) => ({
  servers: new Map(),
  agents: new Set(),
  spokenFor: new Set(),
  users: new Map([[toAddress(address), new Set(macs)]]),
  carried,
});
const verdicts = ({ findings }) => findings.map(({ severity, reason }) => `${severity} ${reason}`);

test("the probes do not follow the size of a pool", () => {
  const large = targetsOf(site([pool("10.0.0.0/8"), pool("11.0.0.0/8")]));
  expect([large.addresses.length, large.partial]).toEqual([MAX_PROBED, true]);
  expect(targetsOf(site([pool("10.0.0.0/23")])).partial).toBe(false);
});

test("the host's own address in a pool is a conflict, though a macvlan cannot hear it", () => {
  const result = judge(site([pool("10.0.0.0/24")], "10.0.0.9"), heard("10.0.0.9", []));
  expect(result.wire.conflicts).toMatchObject([{ address: "10.0.0.9", mac: HOST_MAC, use: "Free" }]);
});

test.for([
  ["10.0.0.9", [HOST_MAC], ["Note HostExposed"]],
  ["172.16.0.9", [HOST_MAC], ["Problem HostExposed"]],
  ["172.16.0.9", [], []],
])("a bridge with the address %s, answered by %j", ([address, macs, expected]) => {
  const pools = [{ ...pool("10.0.0.0/24"), dynamic: [] }];
  expect(verdicts(judge(site(pools, address), heard(address, macs, { arp: true, dhcp: true })))).toEqual(expected);
});

test.for([
  [undefined, ["Problem Squatter"]],
  [{}, []],
  [{ mac: "a" }, []],
  [{ mac: "b" }, ["Problem AddressInUse"]],
  [{ mac: "a", released: true }, []],
  [{ mac: "b", released: true }, ["Problem Squatter"]],
])("machine a at an address whose holder is %j", ([holder, expected]) => {
  const pools = [{ ...pool("10.0.0.0/24"), holders: new Map(holder && [[toAddress("10.0.0.9"), holder]]) }];
  expect(verdicts(judge(site(pools), heard("10.0.0.9", ["a"])))).toEqual(expected);
});

test("a machine that answers for every address is one finding", () => {
  const place = site([pool("10.0.0.0/24")]);
  const users = new Map(targetsOf(place).addresses.map((address) => [address, new Set(["a"])]));
  expect(verdicts(judge(place, { ...heard("10.0.0.9", []), users }))).toEqual(["Problem ProxyARP"]);
});
