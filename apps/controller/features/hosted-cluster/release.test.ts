import { expect, test } from "vitest";
import { imageOf } from "./release.js";

const registryOverrides = [
  { source: "a.example", mirror: "m.example/all/" },
  { source: "a.example/team/app", mirror: "m.example/app" },
];

test.each([
  ["a.example/other:1\r\n", "m.example/all/other:1"],
  ["a.example/team/app:1", "m.example/app:1"],
  ["a.example/team/app@sha256:0", "m.example/app@sha256:0"],
  ["a.example/team/apple:1", "m.example/all/team/apple:1"],
  ["a.example:5000/app", "a.example:5000/app"],
  ["a.example.org/app", "a.example.org/app"],
])("%j is pulled as %s", (app, want) => {
  expect(imageOf({ release: "1", registryOverrides }, { data: { app } }, "app")).toBe(want);
});

test.each([
  ["needs spec.release", {}, undefined],
  ["release-1 does not exist", { release: "1" }, undefined],
  ["release-1 has no key constructor", { release: "1" }, { data: {} }],
])("no image: %s", (cause, spec, images) => {
  expect(() => imageOf(spec, images, "constructor")).toThrow(cause);
});
