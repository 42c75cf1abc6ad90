import { Command, Option } from "commander";
import { INTERRUPTED, relaunchInSandbox } from "#sandbox/launch";

export function demoCommand(): Command {
  return new Command("demo")
    .summary("watch a guest get its lease in a throwaway cluster")
    .description(
      "Starts a real API server, the controller and two agents in private namespaces, and shows a guest getting its " +
        "lease. It needs Linux but not root, touches none of your clusters or networks, and keeps only the API " +
        "server's download, in ~/.cache/berth.",
    )
    .addOption(new Option("--in-sandbox").hideHelp())
    .action(({ inSandbox }: { inSandbox?: boolean }) => (inSandbox ? perform() : launch()));
}

async function launch(): Promise<void> {
  const status = await relaunchInSandbox(["demo", "--in-sandbox"]);
  if (status === 0) console.log("\nDone. The cluster and its network are gone.");
  if (status === INTERRUPTED) console.log("\nInterrupted. The cluster and its network are gone.");
  process.exitCode = status;
}

async function perform(): Promise<never> {
  // Loaded late: it makes calls that only Linux has.
  const { tellStory } = await import("./story.js");
  await tellStory();
  process.exit(0);
}
