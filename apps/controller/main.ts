// First, since loading the rest already grows the heap.
import "#runtime/small-heap";
import { flagsOrExit, runDaemon } from "#runtime/daemon";
import { runFeatures } from "#runtime/manager";
import { commandLine } from "./command-line.js";
import { installCrds } from "./install-crds.js";

const options = flagsOrExit(commandLine);

await runDaemon(commandLine.name, options, async (daemon) => {
  if (options.createCrds) await installCrds(daemon);
  await runFeatures(daemon, options);
});
