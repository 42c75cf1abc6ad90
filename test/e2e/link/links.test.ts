import { readFileSync } from "node:fs";
import { setImmediate as nextTurn } from "node:timers/promises";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { toAddress } from "#ipam/address";
import { findLink, listAddresses, listLinks, watchLinks } from "#link/links";
import { eventually } from "#sandbox/eventually";
import { cable, clearNetwork, ip } from "./wire.fixture.js";

afterEach(clearNetwork);

test("links and addresses are listed as ip made them", () => {
  ip("link add br0 address 02:00:00:00:00:01 type bridge", "address add 192.168.7.1/23 dev br0");
  cable("near", "far", "br0");
  ip("link set near mtu 1400 alias uplink", "link set far down");
  const links = Object.fromEntries(listLinks().map((link) => [link.name, link]));

  expect(links.br0).toMatchObject({ kind: "bridge", mac: "02:00:00:00:00:01", up: false, vlanFiltering: false });
  expect(links.near).toMatchObject({ kind: "veth", mtu: 1400, alias: "uplink", up: true, carrier: false });
  expect(links.near).toMatchObject({ master: links.br0.index, parent: links.far.index });
  expect(links.lo).toMatchObject({ kind: undefined, mac: undefined, carrier: true });
  expect([findLink("near"), findLink(links.near.index)]).toEqual([links.near, links.near]);
  expect([findLink("absent"), findLink(9999), findLink("x".repeat(40))]).toEqual([undefined, undefined, undefined]);
  expect(listAddresses()).toContainEqual({
    index: links.br0.index,
    address: toAddress("192.168.7.1"),
    prefixLength: 23,
  });
});

test("a list longer than one datagram is whole", () => {
  const names = Array.from({ length: 100 }, (_, i) => `many${i}`);
  ip(...names.map((name) => `link add ${name} group 7 type bridge`));
  expect(listLinks().map(({ name }) => name)).toEqual(expect.arrayContaining(names));
  ip("link delete group 7");
});

test("a watch is silent at rest, and outlives an overflow", async () => {
  ip("link add br0 type bridge");
  const [onChange, onError] = [vi.fn(), vi.fn()];
  onTestFinished(watchLinks(onChange, onError));
  for (let i = 0; i < 10; i++) await nextTurn();
  expect(onChange).not.toHaveBeenCalled();

  ip(...Array.from({ length: 10_000 }, (_, i) => `link set br0 mtu ${1400 + (i % 2)}`));
  const rows = readFileSync("/proc/net/netlink", "utf8").trim().split("\n").slice(1);
  expect(rows.some((row) => Number(row.split(/\s+/)[8]) > 0)).toBe(true);
  await eventually(() => expect(onChange).toHaveBeenCalled());
  for (let i = 0; i < 20; i++) await nextTurn();

  onChange.mockClear();
  ip("link delete br0");
  await eventually(() => expect(onChange).toHaveBeenCalled());
  expect(onError).not.toHaveBeenCalled();
});
