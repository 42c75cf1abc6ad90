import { setTimeout as sleep } from "node:timers/promises";
import { VirtualMachineNetworkConfig as Claim, IPPool } from "#api/kinds";
import { accept, buildRequest, readReply } from "#dhcp/client";
import { eventually } from "#sandbox/eventually";
import type { Host } from "#sandbox/host";
import { openSocketOn } from "#sandbox/socket";
import { pool } from "../../harness/objects.js";
import { claimOf, macOf, PATIENT } from "../fleet.js";
import { median, printComparisons, secondsFor } from "../report.js";
import { type Scenario, startCluster } from "../scenario.js";

/** Long enough for the cluster to be idle again. */
const GAP_MS = 60;
const MOST_WARM_UPS = 16;
const ASK_EVERY_MS = 1;

/** From creating one claim to its machine's first ACK, while a block fills up. */
export const scenario: Scenario = async ({ macs }) => {
  const cluster = await startCluster();
  const { client } = cluster;
  const samples = Math.min(Math.ceil(macs / 40), 240);
  const warmUps = Math.min(samples, MOST_WARM_UPS);
  const medianMs = async (work: (n: number) => Promise<unknown>) => {
    const times: number[] = [];
    for (let n = 0; n < warmUps + samples; n++) {
      await sleep(GAP_MS);
      times.push(await secondsFor(() => work(n)));
    }
    return median(times.slice(warmUps)) * 1000;
  };

  const other = await medianMs((n) => client.create(Claim, claimOf(n)));
  for (const { metadata } of await client.list(Claim)) await client.delete(Claim, metadata);

  const node = await cluster.addNode("node-a");
  await cluster.apply(pool("lab", { cidr: "10.0.0.0/16", serverIP: "10.0.0.2" }));
  await Promise.all([cluster.startController(), cluster.startAgent(node)]);
  await eventually(async () => (await cluster.get(IPPool, "lab")).status?.speakers?.length === 1, PATIENT);
  const lease = impatientGuest(await cluster.addGuest({ node, mac: "52:54:01:00:00:01" }));
  const berth = await medianMs((n) => Promise.all([client.create(Claim, claimOf(n)), lease(macOf(n))]));
  printComparisons({
    "one claim until its first ACK": { berth, other, unit: "ms", against: "creating a claim, unwatched" },
  });
};

/** Gives a function that asks for a MAC's lease again and again, until it has it. */
function impatientGuest(host: Host): (mac: string) => Promise<void> {
  let waiting: { mac: string; done: () => void } | undefined;
  const socket = openSocketOn(host, "eth0", {
    onFrame(input, offset, length) {
      const reply = readReply(Buffer.from(input.subarray(offset, offset + length)));
      if (!reply || reply.mac !== waiting?.mac) return;
      if (reply.type === "OFFER") socket.sendFrame(buildRequest(accept(reply)));
      if (reply.type === "ACK") waiting.done();
    },
    onError(error) {
      throw error;
    },
  });
  return (mac) => {
    const discover = buildRequest({ type: "DISCOVER", mac, xid: 1 });
    const asking = setInterval(() => socket.sendFrame(discover), ASK_EVERY_MS);
    return new Promise<void>((done) => {
      waiting = { mac, done };
    }).finally(() => clearInterval(asking));
  };
}
