import { expect, test } from "vitest";
import { printable } from "./printable.js";

test.each([
  ["control characters", "disk\r\n\u001b[2Jfull\u202e", "disk [2Jfull"],
  ["line separators and runs of spaces", " a\u2028b \t c ", "a b c"],
  ["a long text", "x".repeat(1000), "x".repeat(200)],
  ["a character that the limit splits", `${"x".repeat(199)}\u{1F600}`, "x".repeat(199)],
])("%s", (_name, text, want) => expect(printable(text)).toBe(want));
