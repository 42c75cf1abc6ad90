import fc from "fast-check";
import { expect, test } from "vitest";
import { parseBundle, render } from "./bundle.js";
import { sourcesOf } from "./sources.js";

const yaml = (name) =>
  `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\ndata:\n  text: |\n    one\n    two\n`;
const object = (name) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name }, data: { text: "one\ntwo\n" } });
const both = `${yaml("a")}---\n${yaml("b")}`;
const exported = { ...object("b"), metadata: { name: "b", uid: "1", resourceVersion: "2", labels: null }, status: {} };

test.each([
  ["plain", both],
  ["CRLF", both.replaceAll("\n", "\r\n")],
  ["CR", both.replaceAll("\n", "\r")],
  ["a BOM on each joined file", `\ufeff${yaml("a")}\ufeff---\n${yaml("b")}`],
  ["empty documents", `---\n# nothing\n---\n${both}---\n...\n`],
  ["an exported List in JSON", JSON.stringify({ kind: "List", items: [object("a"), exported] }, null, "\t")],
  ["an empty List", `kind: List\nitems:\n---\n${both}`],
])("reads %s", (_name, text) => {
  expect(parseBundle(text)).toEqual([object("a"), object("b")]);
});

test("scalars and merges mean what they do to kubectl", () => {
  const [{ spec }] = parseBundle(`${yaml("a")}spec: [0644, yes, Off, "no", ., e1, 1:30, 2027-01-01, {<<: {a: 1}}]`);
  expect(spec).toEqual([420, true, false, "no", ".", "e1", "1:30", "2027-01-01", { a: 1 }]);
});

test.each([
  ["it is empty", "\ufeff\n"],
  ["line 2 is not valid YAML", "a: 1\na: hunter2"],
  ["document 1 has a YAML alias", "a: *hunter2"],
  ["document 1 has a YAML alias", "a: &hunter2 [*hunter2]"],
  ["document 2 is not a Kubernetes object", `${yaml("a")}---\nhunter2`],
  ["document 1: metadata.name", yaml("../hunter2")],
  ["document 1: apiVersion", yaml("a").replace("v1", "v1/secrets/hunter2")],
  ["item 1: kind", "kind: List\nitems: [{apiVersion: v1, a: hunter2}]"],
  ["stringData.pin", "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {pin: [hunter2]}}"],
])("refused, without a quote: %s", (cause, text) => {
  expect(() => parseBundle(text)).toThrow(cause);
  expect(() => parseBundle(text)).not.toThrow("hunter2");
});

test("an image stays text, whatever it holds", () => {
  const [parsed] = parseBundle(`${yaml("a")}spec:\n  - --image=\${image:app} \${HOME}`);
  fc.assert(
    fc.property(fc.string({ unit: fc.constantFrom("$&", "\n", ": ", "#", '"', "${image:app}") }), (image) => {
      expect(render(parsed, () => image).spec).toEqual([`--image=${image} \${HOME}`]);
    }),
    { seed: 1 },
  );
});

test.each([
  ["holds no object", { data: { "a.yaml": "# later" } }],
  ["a.yaml is not UTF-8", { binaryData: { "a.yaml": "//4=" } }],
  [
    "at most 1000 objects",
    { data: { "a.json": JSON.stringify({ kind: "List", items: Array(1001).fill(object("a")) }) } },
  ],
  ["may not call the Service etcd", { data: { "a.yaml": yaml("a") } }],
])("a bundle is refused: %s", (cause, configMap) => {
  const cluster = { metadata: {}, spec: { manifests: ["bundle"] } };
  const source = sourcesOf({ cluster, configMap: () => configMap, forbiddenService: () => "etcd" }).at(-1);
  expect(() => source.read()).toThrow(cause);
});
