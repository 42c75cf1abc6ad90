import { readdirSync } from "node:fs";
import { cpus } from "node:os";
import { Argument, Command, Option } from "commander";
import { relaunchInSandbox } from "#sandbox/launch";
import { upTo } from "../harness/arguments.js";
import type { Scenario, Settings } from "./scenario.js";

const SCENARIOS = readdirSync(new URL("scenarios", import.meta.url)).map((file) => file.replace(/\.ts$/, ""));

const command = new Command("npm run bench --")
  .description("Measures the bundles in dist/. Each file in test/bench/scenarios runs in a sandbox of its own.")
  .addArgument(new Argument("[scenarios...]", "all unless given").choices(SCENARIOS))
  .option("--seconds <n>", "the length of a round", upTo(3600), 5)
  .option("--rounds <n>", "rounds for each figure; the median one is shown", upTo(99), 3)
  .option("--macs <n>", "known MACs", upTo(60_000), 10_000)
  .option("--rate <n>", "exchanges a second for perfdhcp", upTo(1_000_000), 2000)
  .addOption(new Option("--in-sandbox <scenario>").hideHelp())
  .parse();
const { inSandbox, ...settings } = command.opts<Settings & { inSandbox?: string }>();

if (inSandbox) {
  const { scenario } = (await import(`./scenarios/${inSandbox}.js`)) as { scenario: Scenario };
  await scenario(settings);
  process.exit(0);
}

console.log(`${cpus().length} cores of ${cpus()[0]?.model}, Node ${process.version}`);
for (const name of command.args.length > 0 ? command.args : SCENARIOS) {
  console.log(`\n# ${name}`);
  const status = await relaunchInSandbox([...process.argv.slice(2), "--in-sandbox", name]);
  if (status !== 0) process.exit(status);
}
