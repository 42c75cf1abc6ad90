// First, since loading the rest already grows the heap.
import "./small-heap.js";
import { flagsOrExit, runDaemon } from "#runtime/daemon";
import { runAgent } from "./agent.js";
import { commandLine } from "./flags.js";

const options = flagsOrExit(commandLine);
await runDaemon(commandLine.name, options, (daemon) => runAgent(daemon, options));
