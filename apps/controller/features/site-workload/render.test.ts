import { expect, test } from "vitest";
import { render } from "./render.js";

const site = {
  metadata: { name: "shop", labels: { size: "large" } },
  spec: { taints: ["b", "a"].map((key) => ({ key, value: "1", effect: "NoSchedule" })) },
};
const POD = "/spec/template/spec";
const deployment = (pod) => ({
  template: { spec: { initContainers: [{ name: "init" }], containers: [{ name: "main", image: "app:1" }], ...pod } },
});
const child = (spec) =>
  render({ metadata: { namespace: "ns", name: "web" }, spec: { deployment: deployment(), ...spec } }, site).pods.object;
const patched = (...patches) => child({ overrides: [{ sites: ["shop"], patches }] });
const add = (path, value: unknown = "x") => ({ op: "add", path, value });

test("overrides apply in order, by name or by label, and leave the workload as it was", () => {
  const spec = {
    deployment: deployment(),
    overrides: [
      { siteSelector: {}, replicas: 2, images: { main: "app:2", init: "init:{{berth.site}}" } },
      { siteSelector: { matchLabels: { size: "large" } }, patches: [add("/spec/replicas", 5)] },
      { sites: ["shop"], replicas: 0, patches: [add("/metadata/annotations/a~1b")] },
      { sites: ["other"], replicas: 9, images: { missing: "x" } },
    ],
  };
  const before = structuredClone(spec);
  expect(child(spec)).toMatchObject({
    metadata: { annotations: { "a/b": "x" } },
    spec: {
      replicas: 0,
      template: { spec: { containers: [{ image: "app:2" }], initContainers: [{ image: "init:shop" }] } },
    },
  });
  expect(spec).toEqual(before);
});

test("the pin goes on last, beside what the user gave", () => {
  const labels = { "berth.dev/site": "shop", "berth.dev/workload": "web" };
  const { metadata, spec } = patched(
    add(`${POD}/nodeSelector`, { disk: "ssd" }),
    add(`${POD}/tolerations`, [{ key: "mine" }]),
    add("/spec/template/metadata", { labels: { app: "web", "berth.dev/workload": "other" } }),
    add("/metadata/labels", { "berth.dev/site": "other" }),
  );
  expect(metadata.labels).toEqual(labels);
  expect(spec).toMatchObject({
    selector: { matchLabels: labels },
    template: {
      metadata: { labels: { app: "web", ...labels } },
      spec: {
        nodeSelector: { disk: "ssd", "berth.dev/site": "shop" },
        tolerations: ["mine", "a", "b"].map((key) => ({ key })),
      },
    },
  });
});

test("move, copy, test and remove work as RFC 6902 says", () => {
  const { spec } = patched(
    { op: "test", path: `${POD}/containers/0/name`, value: "main" },
    { op: "copy", from: `${POD}/containers/0`, path: `${POD}/containers/-` },
    { op: "replace", path: `${POD}/containers/1/name`, value: "twin" },
    { op: "move", from: `${POD}/initContainers/0`, path: `${POD}/containers/0` },
    { op: "remove", path: `${POD}/initContainers` },
  );
  expect(spec.template.spec.containers.map(({ name }) => name)).toEqual(["init", "main", "twin"]);
  expect(spec.template.spec).not.toHaveProperty("initContainers");
});

test.each([
  ["{{ Berth.Site }}", "shop"],
  ["http://{{berth.service  db }}:80", "http://db--shop:80"],
  ["{{ .Values.x }} {{site}} $&", "{{ .Values.x }} {{site}} $&"],
])("%s becomes %s", (hostname, wanted) =>
  expect(child({ deployment: deployment({ hostname }) }).spec.template.spec.hostname).toBe(wanted),
);

test.each([
  ...["", "/", "/kind", "/spec", "/metadata", "/metadata/name", "/metadata/namespace", "/metadata/ownerReferences"]
    .concat("/metadata/labelsx", "/spec/selector", "/spec/selector/matchLabels", "spec/replicas")
    .map((path) => [add(path), "is not below /spec"]),
  ...["/spec/__proto__/polluted", "/spec/__proto__", "/spec/constructor/prototype/polluted", "/spec/toString/polluted"]
    .concat(`${POD}/containers/length`, `${POD}/containers/0/name/x`, `${POD}/volumes/-`)
    .map((path) => [add(path), "leads nowhere"]),
  [{ op: "replace", path: `${POD}/containers/length`, value: 1e9 }, 'there is no "length"'],
  [{ op: "remove", path: `${POD}/containers/-` }, 'there is no "-"'],
  [{ op: "copy", from: "/spec/valueOf", path: "/spec/x" }, "leads nowhere"],
  [{ op: "move", from: "/metadata", path: "/spec/x" }, "is not below /spec"],
  [{ op: "move", path: "/spec/x" }, "move needs from"],
  [{ op: "add", path: "/spec/x" }, "add needs a value"],
  [{ op: "test", path: `${POD}/containers/0/name`, value: "other" }, "test failed"],
  [add(`${POD}/containers/5`), "add failed"],
  [add(`${POD}/nodeName`), "Remove nodeName"],
  [add(`${POD}/nodeSelector`, { "berth.dev/site": "other" }), "Remove berth.dev/site in nodeSelector"],
  [add(`${POD}/tolerations`), "spec.template.spec.tolerations"],
  [{ op: "remove", path: "/spec/template" }, "spec.template"],
  [add("/spec/x", "{{berth.sight}}"), "{{berth.sight}} is neither"],
])("refuses %j", (patch, words) => {
  expect(() => patched(patch)).toThrow(words);
  expect([{}, Reflect.get({}, "toString")].filter((value) => "polluted" in value)).toEqual([]);
});

test.each([
  [{ deployment: {} }, "Correct spec.deployment: the child's spec.template"],
  [
    { overrides: [{ sites: ["shop"], images: { mian: "x" } }] },
    'spec.overrides[0].images: there is no container "mian"',
  ],
  [{ overrides: Array(65).fill({ siteSelector: {} }) }, "at most 64 may apply"],
])("refuses spec %#", (spec, words) => expect(() => child(spec)).toThrow(words));

test("copies cannot fill the memory", () => {
  const doubling = Array.from({ length: 64 }, (_, n) => ({ op: "copy", from: POD, path: `${POD}/x${n}` }));
  expect(() => patched(...doubling)).toThrow("copy more than");
});
