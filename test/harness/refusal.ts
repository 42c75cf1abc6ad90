import { expect } from "vitest";
import { eventually } from "#sandbox/eventually";

/**
 * Repeats `attempt` until it fails with this message. `expect(...).rejects` must not be repeated in a concurrent test:
 * vitest would blame a try that is still under way on whichever test ends meanwhile.
 */
export function comesToFail(attempt: () => Promise<unknown>, message: string | RegExp): Promise<void> {
  return eventually(async () => expect(await attempt().then(() => "it succeeded", String)).toMatch(message));
}
