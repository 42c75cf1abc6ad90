import { Command } from "commander";
import { VERSION } from "#runtime/version";
import { addCommonFlags } from "./cluster.js";
import { fleetCommand, inspectCommands, repairCommand, rolloutCommand } from "./commands.js";
import { demoCommand } from "./demo/command.js";
import { explain } from "./failure.js";
import { importCommand } from "./import/command.js";
import { clearProgress, note, paint } from "./output.js";
import { PROGRAM } from "./program.js";

const USAGE_ERROR = 2;

// Each command loads its own code when it runs, which keeps start-up short.
const commands = [
  ...inspectCommands(),
  repairCommand(),
  rolloutCommand(),
  fleetCommand(),
  importCommand(),
  demoCommand(),
];

const berth = addCommonFlags(new Command(PROGRAM))
  .description("Addresses and DHCP for virtual and bare-metal machines, kept in Kubernetes")
  .version(VERSION);
for (const command of commands) berth.addCommand(command);

function adoptHabits(command: Command, path: string): void {
  command
    .configureHelp({ showGlobalOptions: true })
    .showHelpAfterError(`See ${path} --help.`)
    .exitOverride(({ exitCode }) => process.exit(exitCode && USAGE_ERROR));
  for (const child of command.commands) adoptHabits(child, `${path} ${child.name()}`);
}
adoptHabits(berth, PROGRAM);

// A reader such as `head` may leave early. Work that writes to the cluster still runs to its end.
for (const stream of [process.stdout, process.stderr]) {
  stream.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code !== "EPIPE") throw error;
  });
}
process.on("exit", clearProgress);

try {
  await berth.parseAsync();
} catch (error) {
  const { cause, remedy } = explain(error);
  note(paint("red", "error: "), cause);
  if (remedy) note(remedy);
  process.exitCode = 1;
  // Requests that were sent beside the failed one need not be waited for.
  process.stdout.write("", () => process.stderr.write("", () => process.exit()));
}
