import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";
import { isolationProblem } from "./libs/sandbox/isolation.js";
import { sandboxPool } from "./test/harness/runner/pool.js";

const endToEnd = isolationProblem()
  ? { include: ["test/harness/runner/no-sandbox.ts"] }
  : {
      include: ["test/e2e/**/*.test.ts"],
      pool: sandboxPool,
      globalSetup: "test/harness/runner/control-plane.ts",
    };

export default defineConfig({
  test: {
    // End-to-end tests mostly wait, but each file has an API server of its own.
    maxWorkers: Math.min(availableParallelism() + 1, 6),
    projects: [
      {
        test: {
          name: "unit",
          include: ["**/*.test.ts"],
          exclude: ["test/e2e", "test/cluster", "node_modules"],
          testTimeout: 30_000,
        },
      },
      {
        test: {
          name: "e2e",
          ...endToEnd,
          testTimeout: 180_000,
          hookTimeout: 180_000,
          expect: { poll: { timeout: 30_000 } },
          sequence: { groupOrder: 1 },
        },
      },
    ],
  },
});
