// First, since loading the rest already grows the heap.
import "#runtime/small-heap";
import { flagsOrExit, runDaemon } from "#runtime/daemon";
import { runAgent } from "./agent.js";
import { EXIT_CODES } from "./dry-run/report.js";
import { asksForDryRun, runDry } from "./dry-run/run.js";
import { commandLine } from "./flags.js";

const options = flagsOrExit(commandLine, asksForDryRun(process.argv, process.env) ? EXIT_CODES.Unchecked : 1);
if (options.dryRun) await runDry(options);
else await runDaemon(commandLine.name, options, (daemon) => runAgent(daemon, options));
