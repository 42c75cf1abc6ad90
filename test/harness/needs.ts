import { TestRunner } from "vitest";
import { findBinary } from "#sandbox/binaries";

/** Call it in a test or in `beforeEach`. Without one of these tools the test is skipped, or fails if CI is set. */
export function needs(...tools: string[]): void {
  const missing = tools.filter((tool) => !findBinary(tool));
  if (missing.length > 0) cannotRun(`needs ${missing.join(" and ")}, which is not installed`);
}

export function cannotRun(reason: string): never {
  const test = TestRunner.getCurrentTest();
  if (process.env.CI || !test) throw new Error(reason);
  // The default reporter does not show why a test was skipped.
  console.warn(`skipped: ${reason}`);
  return test.context.skip(reason);
}
