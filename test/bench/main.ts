import { readdirSync } from "node:fs";
import { cpus } from "node:os";
import { Argument, Command, Option } from "commander";
import pMap from "p-map";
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
  .option("--jobs <n>", "scenarios at once; more than one spoils the figures", upTo(99), 1)
  .addOption(new Option("--in-sandbox <scenario>").hideHelp())
  .parse();
const { inSandbox, jobs, ...settings } = command.opts<Settings & { inSandbox?: string; jobs: number }>();

if (inSandbox) {
  const { scenario } = (await import(`./scenarios/${inSandbox}.js`)) as { scenario: Scenario };
  await scenario(settings);
  process.exit(0);
}

console.log(`${cpus().length} cores of ${cpus()[0]?.model}, Node ${process.version}`);
async function runScenario(name: string): Promise<void> {
  if (process.exitCode) return;
  console.log(`
# ${name}`);
  const status = await relaunchInSandbox([...process.argv.slice(2), "--in-sandbox", name]);
  if (status === 0) return;
  console.error(`${name} ended with status ${status}`);
  process.exitCode = status;
}
await pMap(command.args.length > 0 ? command.args : SCENARIOS, runScenario, { concurrency: jobs });
