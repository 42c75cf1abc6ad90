import { expect, onTestFinished, test } from "vitest";
import { eventually } from "#sandbox/eventually";
import { residentMiB } from "../../bench/measure.js";
import { useCluster, writesBy } from "../../harness/cluster.js";
import { getLease } from "../../harness/dhcp.js";
import { program } from "../../harness/programs.js";
import { answered, dropped, type Member, Site } from "../../harness/site.js";

const cluster = await useCluster({ audit: true });
await cluster.startController();
const site = await Site.open(cluster, 3);
const { primary, secondary, standbys } = await site.roles();
const standby = standbys[0]!;
const [noisy, known] = await Promise.all([site.addMachine(standby.node), site.addMachine(standby.node)]);

const writes = () => writesBy(cluster.api, ...cluster.daemons);
const isRenewal = ({ objectRef }: { objectRef?: { resource: string } }) => objectRef?.resource === "leases";

/** Waits until each program has renewed its Lease `count` times after the write numbered `from`. */
async function renewals(from: number, count: number): Promise<void> {
  const renewed = () => {
    const users = writes()
      .slice(from)
      .filter(isRenewal)
      .map(({ user }) => user.username);
    return cluster.daemons.every(({ user }) => users.filter((name) => name === user).length >= count);
  };
  await eventually(renewed, { timeoutMs: 60_000, intervalMs: 250 });
}

await eventually(async () => {
  const { served, used } = await site.status();
  return served?.reason === "Served" && used === 2;
});
const atRest = writes().length;
const writesSinceRest = () =>
  writes()
    .slice(atRest)
    .filter((write) => !isRenewal(write));

const memoryOf = ({ agent }: Member) => residentMiB(agent.process.pid);

/** Waits until every agent has read this many more frames, and asks for /healthz all along. */
async function endure(frames: number): Promise<void> {
  await Promise.all(
    site.members.map(async ({ agent }) => {
      const read = () => agent.metric("berth_frames_received_total");
      const goal = (await read()) + frames;
      const health = new Set<unknown>();
      const enough = async () => {
        health.add(await agent.get("/healthz").then(({ status }) => status, String));
        return (await read()) >= goal;
      };
      await eventually(enough, { timeoutMs: 120_000, intervalMs: 200 });
      expect([...health]).toEqual([200]);
    }),
  );
}

test("a flood from one guest costs no memory, log lines or API writes, and keeps nobody from a lease", async () => {
  const logged = site.members.map(({ agent }) => agent.logs.length);
  const command = [
    process.execPath,
    await program("test/e2e/failure/flood.fixture.ts"),
    noisy.guest.mac,
    site.serverIP,
  ];
  const flood = noisy.guest.spawn(command);
  onTestFinished(() => flood.signal("SIGKILL"));
  const began = performance.now();

  // The heap and the bounded tables first reach their working size.
  await endure(60_000);
  const before = site.members.map(memoryOf);
  await endure(140_000);
  site.members.forEach((member, index) => expect(memoryOf(member) - before[index]!).toBeLessThan(8));

  expect((await getLease(known.guest)).address).toBe(known.address);
  const acks = await answered(standby, "ACK");
  for (const { agent } of [primary, secondary]) agent.process.signal("SIGSTOP");
  try {
    expect((await getLease(known.guest)).address).toBe(known.address);
  } finally {
    for (const { agent } of [primary, secondary]) agent.process.signal("SIGCONT");
  }
  expect(await answered(standby, "ACK")).toBeGreaterThan(acks);

  expect(flood.running).toBe(true);
  const allowedLines = 2 + (performance.now() - began) / 10_000;
  for (const [index, member] of site.members.entries()) {
    for (const reason of ["UnknownMac", "Malformed", "Declined"])
      expect(await dropped(member, reason)).toBeGreaterThan(5000);
    const lines = member.agent.logs.slice(logged[index]).trim().split("\n");
    expect(lines.length).toBeLessThanOrEqual(allowedLines);
    expect(lines.filter((line) => !line.includes("declined"))).toEqual([]);
  }
  expect(writesSinceRest()).toEqual([]);
});

test("at rest nothing is written but Lease renewals", async () => {
  await renewals(atRest, 2);
  expect(writesSinceRest()).toEqual([]);
});
