import { expect, test } from "vitest";
import { planMarks } from "./marks.js";

const ZONE = "topology.kubernetes.io/zone";
const shop = (labels) => ({ metadata: { name: "shop" }, spec: { labels } });
const labels = (marks) => Object.fromEntries(Object.entries(marks).map(([key, value]) => [`label:${key}`, value]));

test.each([
  ["sets a label and the missing zone", {}, shop({ a: "1" }), {}, { a: "1", [ZONE]: "shop" }],
  ["repairs drift", { a: "2", [ZONE]: "z" }, shop({ a: "1" }), { a: { set: "1" } }, { a: "1" }],
  ["removes only its own on leaving", { a: "1", b: "1" }, undefined, { a: { set: "1" } }, { a: undefined }],
  ["puts back what it replaced", { a: "1" }, undefined, { a: { set: "1", was: "0" } }, { a: "0" }],
  ["leaves a label that the node had already", { a: "1" }, undefined, { a: { set: "1", was: "1" } }, {}],
  ["leaves one that was changed after it", { a: "2" }, undefined, { a: { set: "1" } }, {}],
  ["gives way to another's zone", { [ZONE]: "z" }, shop(), { [ZONE]: { set: "shop" } }, {}],
  ["moves its own zone with the node", { [ZONE]: "old" }, shop(), { [ZONE]: { set: "old" } }, { [ZONE]: "shop" }],
  [
    "gives back a zone that the spec replaced",
    { [ZONE]: "x" },
    shop(),
    { [ZONE]: { set: "x", was: "z" } },
    { [ZONE]: "z" },
  ],
])("%s", (_name, present, site, recorded, changes) => {
  expect(planMarks({ metadata: { labels: present } }, site, labels(recorded)).changes).toStrictEqual(labels(changes));
});
