import { randomInt } from "node:crypto";
import { Command, Option } from "commander";
import { relaunchInSandbox } from "#sandbox/launch";
import { upTo } from "../harness/arguments.js";
import type { Settings } from "./soak.js";

const { minutes, seed, inSandbox } = new Command("npm run soak --")
  .description("Runs real controllers, agents and guests under random faults, and checks every address all along.")
  .option("--minutes <n>", "how long to cause faults", upTo(1440), 10)
  .addOption(
    new Option("--seed <n>", "repeats a run's choices, though not its timing")
      .argParser(upTo(2 ** 31))
      .default(randomInt(1, 2 ** 31), "random"),
  )
  .addOption(new Option("--in-sandbox").hideHelp())
  .parse()
  .opts<Settings & { inSandbox?: boolean }>();

if (inSandbox) {
  const { soak } = await import("./soak.js");
  process.exit((await soak({ minutes, seed })) ? 0 : 1);
}
process.exit(await relaunchInSandbox([`--minutes=${minutes}`, `--seed=${seed}`, "--in-sandbox"]));
