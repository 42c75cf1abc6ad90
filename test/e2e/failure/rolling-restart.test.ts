import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { toAddress } from "#ipam/address";
import { ARP_SENDER_MAC, arpSender, isArp } from "#link/arp";
import { macText } from "#link/mac";
import { eventually } from "#sandbox/eventually";
import { Wire } from "#sandbox/wire";
import { useCluster } from "../../harness/cluster.js";
import { startClient } from "../../harness/dhcp.js";
import { requestsOf, Site, sentBy } from "../../harness/site.js";

const cluster = await useCluster();
await cluster.startController();

/** Nothing is sent twice, so an answer that takes this long was lost. */
const PATIENCE = { timeoutMs: 20_000 };

/** Repeats each kind of exchange until stopped, and keeps every failure. */
class Load {
  readonly missed: string[] = [];
  readonly #done = new Map<string, number>();
  readonly #loops: Promise<void>[] = [];
  #stopped = false;

  add(kind: string, pauseMs: number, exchange: () => Promise<unknown>): void {
    this.#done.set(kind, 0);
    const loop = async () => {
      while (!this.#stopped) {
        await exchange().catch((error: Error) => this.missed.push(`${kind}: ${error.message}`));
        this.#done.set(kind, this.#done.get(kind)! + 1);
        await sleep(pauseMs);
      }
    };
    this.#loops.push(loop());
  }

  /** Waits until every kind has been through a few more exchanges. */
  async progress(): Promise<void> {
    const before = new Map(this.#done);
    await eventually(() => [...this.#done].every(([kind, count]) => count > before.get(kind)! + 3));
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    await Promise.all(this.#loops);
  }
}

test.for([2, 3])("a rolling restart of %i agents misses no exchange", async (nodes) => {
  const site = await Site.open(cluster, nodes);
  const { primary } = await site.roles();
  const [booting, renewing, real] = await Promise.all([
    site.addMachine(primary.node),
    site.addMachine(),
    site.addMachine(primary.node),
  ]);
  const load = new Load();

  const boots = Wire.open(booting.guest);
  load.add("boot", 5, async () =>
    expect((await boots.lease(booting.guest.mac, PATIENCE)).address).toBe(booting.address),
  );

  const renewals = Wire.open(renewing.guest);
  const server = toAddress(site.serverIP);
  load.add("renewal", 2, async () => {
    // As an ARP cache would, it follows the latest announcement.
    const heard = renewals.frames.findLast((frame) => isArp(frame, 0, frame.length) && arpSender(frame, 0) === server);
    const to = { address: site.serverIP, mac: heard ? macText(heard, ARP_SENDER_MAC) : primary.port };
    const ack = await renewals.ask(
      { type: "REQUEST", mac: renewing.guest.mac, ciaddr: renewing.address, to },
      PATIENCE,
    );
    expect(ack).toMatchObject({ type: "ACK", address: renewing.address });
  });

  const client = startClient(real.guest, "dhcpcd");
  await client.bound();
  const sent = sentBy(real.guest);
  load.add("dhcpcd", 50, async () =>
    expect(await client.renew(PATIENCE)).toMatchObject({ event: "RENEW", address: real.address }),
  );

  // Always the ARP speaker next, which is the hardest order. As a DaemonSet does, go on as soon as it is ready.
  const waiting = new Set(site.members);
  await load.progress();
  while (waiting.size > 0) {
    const [first] = (await site.status()).speakers;
    const next = [...waiting].find(({ name }) => name === first) ?? [...waiting][0]!;
    waiting.delete(next);
    expect(await next.agent.stop()).toMatchObject({ code: 0 });
    await next.agent.start().ready();
  }
  await load.progress();
  await load.stop();

  expect(load.missed).toEqual([]);
  expect(requestsOf(sent, real.guest.mac)).toEqual(client.leases.slice(1).map(() => "REQUEST"));
  expect(new Set(renewals.replies.map(({ from }) => from.mac)).size).toBeGreaterThan(1);
});
