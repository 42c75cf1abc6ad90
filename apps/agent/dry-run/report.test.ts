import { expect, test } from "vitest";
import { render } from "./render.js";
import { exitCodeOf, note, problem, unchecked } from "./report.js";
import { asksForDryRun } from "./run.js";

test.for([
  [[], 0],
  [[note], 0],
  [[note, unchecked], 2],
  [[unchecked, problem], 1],
])("the exit code of case %#", ([kinds, code]) => {
  expect(exitCodeOf(kinds.map((kind) => kind("Reason", "message")))).toBe(code);
});

test("control characters reach neither format, and JSON keeps the text", () => {
  const text = "a\u001b[2J\r\nAll is well.\u009b\u202e\u007f\u{e0001}é";
  const report = { node: text, exitCode: 1, segments: [], findings: [problem("Reason", text)] };
  for (const format of ["text", "json"]) expect(render(report, format)).toMatch(/^[\n -~é]*$/);
  expect(render(report)).not.toMatch(/^All is well/m);
  expect(JSON.parse(render(report, "json"))).toEqual(report);
});

test.for([
  ["--dry-run", undefined, true],
  ["--dry-run --nic", undefined, true],
  ["--dry-run=maybe", undefined, true],
  ["--dry-run false", "true", false],
  ["--nic eth0", "1", true],
  ["--nic eth0", "", false],
])("%s with BERTH_DRY_RUN=%s", ([args, value, expected]) => {
  expect(asksForDryRun(args.split(" "), { BERTH_DRY_RUN: value })).toBe(expected);
});
