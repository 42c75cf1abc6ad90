import { findTool } from "#sandbox/tools";
import { mac } from "../../harness/objects.js";
import { Generator, WINDOW } from "../generator.js";
import { type Measurement, measure, microsecondsEach, printMeasurements } from "../measure.js";
import { perfdhcp } from "../perfdhcp.js";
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

  const saturated = new Map<string, Measurement>();
  const steady = new Map<string, Measurement>();
  for (const [name, start] of servers) {
    console.log(`Measuring ${name}`);
    const server = await start();
    const generator = new Generator(guest, macs, server.addresses);
    await generator.warmUp();
    saturated.set(name, await measure(server.pid, rounds, () => generator.run(seconds)));
    generator.close();
    if (withPerfdhcp) steady.set(name, await measure(server.pid, rounds, () => perfdhcp(guest, settings)));
    await server.stop();
  }

  console.log(
    `\n${macs} MACs; the median of ${rounds} rounds of ${seconds} s; CPU is the server's user and system time.`,
  );
  report(`Saturated: ${WINDOW} exchanges at a time, every answer's address checked`, saturated);
  if (withPerfdhcp) report(`Steady: perfdhcp as a relay, at ${rate} exchanges a second`, steady);
};

function installed(tool: string): boolean {
  if (!findTool(tool)) console.log(`${tool} is not installed, so its figures are left out.`);
  return Boolean(findTool(tool));
}

function report(title: string, results: Map<string, Measurement>): void {
  console.log(`\n${title}`);
  printMeasurements(results);
  const [berth = Number.NaN, ...kea] = [...results.values()].map(microsecondsEach);
  if (kea.length > 0)
    console.log(`Kea at its cheapest takes ${(Math.min(...kea) / berth).toFixed(1)} times berth's CPU.`);
}
