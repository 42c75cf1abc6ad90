import { findTool } from "#sandbox/tools";
import { mac } from "../../harness/objects.js";
import { Generator, WINDOW } from "../generator.js";
import { type Measurement, measure, microsecondsEach, printMeasurements, rateOf } from "../measure.js";
import { perfdhcp } from "../perfdhcp.js";
import { type Comparison, printComparisons } from "../report.js";
import { type Scenario, startCluster } from "../scenario.js";
import { startBerth } from "../servers/berth.js";
import { describeKea, KEA_SETUPS, startKea } from "../servers/kea.js";
import type { Server } from "../site.js";

/** Whole DHCP exchanges, and the server's CPU for each. The servers take turns on one bridge, with the guest. */
export const scenario: Scenario = async (settings) => {
  const { macs, rounds, seconds, rate } = settings;
  const cluster = await startCluster();
  const node = await cluster.addNode("node-a");
  const guest = await cluster.addGuest({ node, mac: mac(0xffffff) });
  // Otherwise the load generator also pays for flooding its broadcasts to the switch.
  await node.cutUplink();

  const servers = new Map<string, () => Promise<Server>>([["berth", () => startBerth(cluster, node, macs)]]);
  if (installed("kea-dhcp4")) {
    console.log(`Kea ${(await node.run("kea-dhcp4", "-v")).trim()}`);
    for (const setup of KEA_SETUPS) servers.set(describeKea(setup), () => startKea(cluster, node, macs, setup));
  }
  const withPerfdhcp = installed("perfdhcp");

  const steadyLoad = { ...settings, seconds: Math.ceil(seconds / 2) };
  const saturated = new Map<string, Measurement>();
  const steady = new Map<string, Measurement>();
  const latencies = new Map<string, number[]>();
  for (const [name, start] of servers) {
    console.log(`Measuring ${name}`);
    const server = await start();
    const generator = new Generator(guest, macs, server.addresses);
    await generator.warmUp(seconds);
    saturated.set(name, await measure(server.pid, rounds, () => generator.run(seconds)));
    // Or the first server would pay for compiling this part of the generator.
    await generator.latencies(seconds / 10);
    latencies.set(name, await generator.latencies(seconds / 2));
    generator.close();
    if (withPerfdhcp)
      steady.set(name, await measure(server.pid, rounds, () => perfdhcp(guest, steadyLoad, server.addresses)));
    await server.stop();
  }

  console.log(
    `\n${macs} MACs; the median of ${rounds} rounds of ${seconds} s; CPU is the server's user and system time.`,
  );
  report(`Saturated: ${WINDOW} exchanges at a time, every answer's address checked`, saturated);
  if (withPerfdhcp)
    report(`Steady: perfdhcp as a relay, at ${rate} exchanges a second for ${steadyLoad.seconds} s`, steady);
  if (servers.size === 1) return;
  printComparisons({
    "CPU, saturated": besideKea(saturated, "µs each", microsecondsEach),
    "rate, saturated": besideKea(saturated, "a second", rateOf, Math.max),
    ...(withPerfdhcp && { "CPU, steady": besideKea(steady, "µs each", microsecondsEach) }),
    "median, one at a time": besideKea(latencies, "µs", percentile(0.5)),
    "p99, one at a time": besideKea(latencies, "µs", percentile(0.99)),
  });
};

function installed(tool: string): boolean {
  if (!findTool(tool)) console.log(`${tool} is not installed, so its figures are left out.`);
  return Boolean(findTool(tool));
}

function report(title: string, results: Map<string, Measurement>): void {
  console.log(`\n${title}`);
  printMeasurements(results);
}

/** berth, which is measured first, beside whichever Kea does best at this figure. */
function besideKea<T>(
  results: Map<string, T>,
  unit: string,
  figure: (result: T) => number,
  best = Math.min,
): Comparison {
  const [berth = Number.NaN, ...kea] = [...results.values()].map(figure);
  const other = best(...kea);
  return { berth, other, unit, against: [...results.keys()][kea.indexOf(other) + 1]! };
}

const percentile = (share: number) => (sorted: number[]) => sorted[Math.floor(sorted.length * share)]!;
