import { expect, test } from "vitest";
import { durationMs } from "./duration.js";

test.each([
  [undefined, 0],
  ["0s", 0],
  ["48h", 172_800_000],
  ["1h30m5s", 5_405_000],
  ["1.5m", 90_000],
  ["2s500ms", 2500],
])("%s is %d ms", (text, ms) => expect(durationMs(text)).toBe(ms));
