// These wait out the real Lease, so they run side by side, each on a site of its own.
import { beforeEach, expect, test } from "vitest";
import { AGENT_LEASE_SECONDS } from "#api/names";
import { eventually } from "#sandbox/eventually";
import { Wire, type WireRequest } from "#sandbox/wire";
import { useCluster } from "../../harness/cluster.js";
import { getLease, startClient } from "../../harness/dhcp.js";
import { needs } from "../../harness/needs.js";
import { answered, dropped, isInTouch, type Member, requestsOf, Site, sendersOf } from "../../harness/site.js";

const LEASE_RUNS_OUT = { timeoutMs: AGENT_LEASE_SECONDS * 2000, intervalMs: 250 };

const cluster = await useCluster();
await cluster.startController();
beforeEach(() => needs("busybox"));

/** What one agent does with one request: the type and address of its reply, or why it sent none. */
async function outcome(member: Member, tap: Wire, request: WireRequest, ...silences: string[]): Promise<string> {
  const counts = () => Promise.all(silences.map((silence) => dropped(member, silence)));
  const before = await counts();
  const xid = tap.request({ ...request, broadcast: true, from: { mac: "52:54:00:ff:ff:ff" } });
  return eventually(async () => {
    const now = await counts();
    const silence = silences.find((_, index) => now[index]! > before[index]!);
    const reply = tap.answers(xid).find(({ from }) => from.mac === member.port);
    if (reply) return reply.type === "NAK" ? "NAK" : `${reply.type} ${reply.address}`;
    if (silence) return silence;
    throw new Error(`${member.name} neither answered nor counted ${silences.join()}`);
  });
}

test.concurrent.for(["cutManagement", "blackHoleManagement"] as const)(
  "addresses that change hands behind a speaker's back go to the right machines (%s)",
  async (cut) => {
    const site = await Site.open(cluster, 2);
    const { primary: stale, secondary: fresh } = await site.roles();
    const tap = await site.tap();

    /** An address follows a named NIC to its new MAC at once, which is the quickest that one changes hands. */
    async function namedNic(name: string) {
      const [oldMac, newMac] = [site.newMac(), site.newMac()];
      const address = await site.claim(name, { interfaceName: "nic", macAddress: oldMac });
      const guest = await cluster.addGuest({ node: stale.node, mac: newMac });
      return {
        address,
        handOver: () => site.claim(name, { interfaceName: "nic", macAddress: newMac }, [fresh]),
        oldHolderAsks: (member: Member, silence: string) =>
          outcome(member, tap, { type: "DISCOVER", mac: oldMac }, silence),
        async newHolderBoots() {
          expect((await startClient(guest).bound()).address).toBe(address);
          expect(requestsOf(tap, newMac)).toEqual(["DISCOVER", "REQUEST"]);
        },
      };
    }
    const [early, late] = await Promise.all([namedNic("early"), namedNic("late")]);
    const renumbered = site.newMac();
    const reboot = { type: "REQUEST", mac: renumbered, requested: site.address(151) } as const;
    await site.claim("renumbered", { macAddress: renumbered, ipAddress: site.address(150) });

    await stale.node[cut]();
    await early.handOver();
    await site.claim("renumbered", { macAddress: renumbered, ipAddress: reboot.requested }, [fresh]);
    await early.newHolderBoots();
    expect(await early.oldHolderAsks(fresh, "UnknownMac")).toBe("UnknownMac");

    await eventually(async () => !(await isInTouch(stale)), LEASE_RUNS_OUT);
    const naks = await answered(stale, "NAK");
    expect(await early.oldHolderAsks(stale, "AddressInUse")).toBe("AddressInUse");
    expect(await outcome(stale, tap, reboot, "OutOfTouch")).toBe("OutOfTouch");
    expect(await outcome(fresh, tap, reboot, "OutOfTouch")).toBe(`ACK ${reboot.requested}`);

    await late.handOver();
    // A known limit: its probe cannot find a new holder that is not up yet.
    expect(await late.oldHolderAsks(stale, "AddressInUse")).toBe(`OFFER ${late.address}`);
    await late.newHolderBoots();
    await eventually(async () => (await late.oldHolderAsks(stale, "AddressInUse")) === "AddressInUse");
    expect(await answered(stale, "NAK")).toBe(naks);

    await stale.node.restoreManagement();
    // With its ledger back but not yet in touch, it gives way to the other speaker.
    const answer = () => outcome(stale, tap, reboot, "OutOfTouch", "SiblingAnswered");
    await eventually(async () => (await answer()) === `ACK ${reboot.requested}`);
    expect(await late.oldHolderAsks(stale, "UnknownMac")).toBe("UnknownMac");
  },
);

test.concurrent("a guest renews and reboots while the answering node is off, and a stand-by is promoted", async () => {
  const site = await Site.open(cluster, 3, { leaseTime: 300 });
  const { primary, secondary, standbys } = await site.roles();
  const standby = standbys[0]!;
  const [tap, { guest, address }] = await Promise.all([site.tap(), site.addMachine(standby.node)]);
  const client = startClient(guest);
  await client.renew();

  await primary.node.powerOff();
  expect(await client.renew()).toMatchObject({ event: "RENEW", address, leaseTime: 300 });
  await client.stop();
  tap.frames.length = 0;
  expect((await getLease(guest)).address).toBe(address);
  expect(requestsOf(tap, guest.mac)).toEqual(["DISCOVER", "REQUEST"]);
  expect((await site.status()).speakers).toEqual([primary.name, secondary.name]);

  await eventually(async () => !(await site.status()).speakers.includes(primary.name), LEASE_RUNS_OUT);
  expect(await site.roles()).toMatchObject({ primary: { name: secondary.name }, secondary: { name: standby.name } });
  const wire = Wire.open(guest);
  await startClient(guest).renew();
  const offered = () => [...new Set(sendersOf(wire, guest.mac, "OFFER"))].sort();
  await eventually(() => expect(offered()).toEqual([secondary.port, standby.port].sort()));
  expect(await guest.ip(`neighbour show ${site.serverIP}`)).toContain(secondary.port);
});

test.concurrent("speakers whose Leases have run out keep their roles until there is a replacement", async () => {
  const site = await Site.open(cluster, 2);
  const [tap, { guest, address }] = await Promise.all([site.tap(), site.addMachine()]);
  const names = site.members.map(({ name }) => name).sort();
  await Promise.all(site.members.map(({ node }) => node.blackHoleManagement()));

  await eventually(async () => (await site.status()).served?.reason === "NoAgent", LEASE_RUNS_OUT);
  expect((await site.status()).speakers.sort()).toEqual(names);
  expect((await getLease(guest)).address).toBe(address);
  expect(requestsOf(tap, guest.mac)).toEqual(["DISCOVER", "REQUEST"]);

  const { name } = await site.addMember();
  await eventually(async () => (await site.status()).speakers[0] === name);
  expect(names).toContain((await site.status()).speakers[1]);
});
