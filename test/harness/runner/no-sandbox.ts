import { test } from "vitest";
import { isolationProblem } from "#sandbox/isolation";
import { cannotRun } from "../needs.js";

// Stands in for test/e2e on a machine that cannot run it.
test("end-to-end tests", () => cannotRun(String(isolationProblem())));
