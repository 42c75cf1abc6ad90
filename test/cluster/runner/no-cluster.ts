import { test } from "vitest";
import { cannotRun } from "../../harness/needs.js";
import { clusterProblem } from "./tools.js";

// Stands in for test/cluster on a machine that cannot run it.
test("cluster tests", () => cannotRun(String(clusterProblem())));
