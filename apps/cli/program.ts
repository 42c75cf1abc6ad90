import { basename } from "node:path";

/** What the user typed to start us. kubectl runs a plugin by its file name. */
export const PROGRAM = basename(process.argv[1] ?? "").startsWith("kubectl-") ? "kubectl berth" : "berth";
