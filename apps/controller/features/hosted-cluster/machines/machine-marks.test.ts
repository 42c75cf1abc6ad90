import { expect, test } from "vitest";
import { marksFor, NODE_POOL, RECORD, recordOn, SYNCED, TAINTS } from "./machine-marks.js";

const machine = (annotations = {}, labels = {}) => ({ metadata: { name: "m", labels, annotations } });
const taints = (...list) => machine({ [TAINTS]: JSON.stringify(list) });
const gpu = { key: "gpu", value: "a", effect: "NoSchedule" };

test.each([
  ["no annotations are no error", machine(), {}],
  ["nor is an empty one", machine({ [TAINTS]: " ", [NODE_POOL]: "" }), {}],
  ["nor Go's empty list", machine({ [TAINTS]: "null" }), {}],
  ["the prefix is dropped", machine({}, { "managed.berth.dev.a.io/b": "1", team: "x" }), { "label:a.io/b": "1" }],
  ["the pool's name", machine({ [NODE_POOL]: "clusters/blue\n" }), { [`label:${NODE_POOL}`]: "blue" }],
  ["a repeated taint counts once", taints(gpu, gpu), { "taint:gpu:NoSchedule": "a" }],
  ["a taint as typed", taints({ key: " gpu", effect: "noexecute " }), { "taint:gpu:NoExecute": "" }],
  ["a pasted file", machine({ [TAINTS]: `\uFEFF${JSON.stringify([gpu])}\r\n` }), { "taint:gpu:NoSchedule": "a" }],
])("%s", (_name, given, marks) => {
  expect(marksFor(given, {})).toEqual({ wanted: { ...marks, [`annotation:${SYNCED}`]: "true" } });
});

const recorded = { "taint:old:NoSchedule": { set: "" }, [`label:${NODE_POOL}`]: { set: "blue" } };

test.each([
  ["must be a JSON list", machine({ [TAINTS]: "gpu=a:NoSchedule" }), { "taint:old:NoSchedule": "" }],
  ["0.effect: must be one of", taints({ ...gpu, effect: "Never" }), { "taint:old:NoSchedule": "" }],
  ["1.key: not a valid key", taints(gpu, { ...gpu, key: "a:b" }), { "taint:old:NoSchedule": "" }],
  ["at most 100", taints(...Array(101).fill(gpu)), { "taint:old:NoSchedule": "" }],
  ["NAMESPACE/NAME", machine({ [NODE_POOL]: "a/b c" }), { [`label:${NODE_POOL}`]: "blue" }],
  ["no valid key", machine({}, { "managed.berth.dev.-a": "1", "managed.berth.dev.b": "2" }), { "label:b": "2" }],
])("a mistake is named, and removes nothing of its kind: %s", (problem, given, wanted) => {
  expect(marksFor(given, recorded)).toEqual({ wanted, problem: expect.stringContaining(problem) });
});

test.each([
  ["its Node's", JSON.stringify({ uid: "1", marks: recorded }), recorded],
  ["an earlier Node's", JSON.stringify({ uid: "0", marks: recorded }), {}],
  ["a mangled one", '{"uid":"1","marks":[', {}],
])("a record: %s", (_name, text, marks) => expect(recordOn(machine({ [RECORD]: text }), "1")).toEqual(marks));
