import { defineConfig } from "vitest/config";
import { ROOT } from "../../scripts/bundle.js";
import { sandboxPool } from "../harness/runner/pool.js";
import { clusterProblem } from "./runner/tools.js";

const tests = clusterProblem()
  ? { include: ["test/cluster/runner/no-cluster.ts"] }
  : { include: ["test/cluster/*.test.ts"], pool: sandboxPool, globalSetup: "test/cluster/runner/setup.ts" };

export default defineConfig({
  root: ROOT,
  test: {
    ...tests,
    // The files mostly wait, and each has its own namespaces and cgroups.
    maxWorkers: 3,
    testTimeout: 300_000,
    hookTimeout: 300_000,
    expect: { poll: { timeout: 120_000, interval: 250 } },
  },
});
