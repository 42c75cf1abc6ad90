import { expect, test } from "vitest";
import { SITE_LABEL } from "#sites/kinds";
import { membersService } from "#sites/members";
import { findStrays } from "./strays.js";

const NOW = 100;
const GRACE = 60;
const node = (name, site) => ({ metadata: { name, labels: { [SITE_LABEL]: site } } });
const membersOf = (nodes) =>
  membersService.start({ on: (_kind, listener) => nodes.forEach((one) => listener(one.metadata.name, one)) });
const find = (nodes, sites, since) =>
  findStrays(
    {
      members: membersOf(nodes),
      sites: new Map(sites.map((name) => [name, {}])),
      missingSince: new Map(Object.entries(since)),
    },
    GRACE,
    NOW,
  );
const warned = ({ warnings }) => warnings.map((warning) => warning.node.metadata.name);

test.each([
  ["is silent while there is no Site at all", ["x"], [], { x: 0 }, [], {}, undefined],
  ["passes over members, and nodes of no site", ["shop", "", undefined], ["shop"], {}, [], {}, undefined],
  ["gives a Site time to follow its labels", ["x"], ["shop"], {}, [], { x: NOW }, GRACE],
  ["wakes for the first that is due", ["x", "y"], ["shop"], { x: 41 }, [], { x: 41, y: NOW }, 1],
  ["warns once the time is up", ["x", "shop", "x"], ["shop"], { x: 40 }, ["n0", "n2"], { x: 40 }, undefined],
  ["forgets a Site that has come", ["x"], ["x"], { x: 0 }, [], {}, undefined],
  ["forgets a label that was corrected", ["shop"], ["shop"], { x: 0 }, [], {}, undefined],
])("%s", (_name, labels, sites, before, names, after, wait) => {
  const nodes = labels.map((site, n) => node(`n${n}`, site));
  const strays = find(nodes, sites, before);
  expect([warned(strays), Object.fromEntries(strays.missingSince), strays.requeueAfterMs]).toEqual([
    names,
    after,
    wait,
  ]);
});

test("5,000 nodes of one missing Site get ten warnings, whatever their order, and hide no other", () => {
  const nodes = [...Array.from({ length: 5000 }, (_, n) => node(`n${n}`, "gone")), node("z", "shpo")];
  const among = (some) => warned(find(some, ["shop"], { gone: 0, shpo: 0 })).sort();
  expect(among(nodes)).toHaveLength(11);
  expect(among(nodes)).toContain("z");
  expect(among(nodes.toReversed())).toEqual(among(nodes));
});
