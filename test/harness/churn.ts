import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { pino } from "pino";
import { VirtualMachineNetworkConfig as Claim, IPBlock } from "#api/kinds";
import type { Client } from "#kube/client";
import { Informer } from "#kube/informer";
import { keyOf, parseKey } from "#kube/object";
import type { Daemon } from "#sandbox/daemon";
import { claim, mac } from "./objects.js";

/** Gives a whole number below `limit`. */
export type Random = (limit: number) => number;

export function seeded(seed: number): Random {
  let state = seed;
  return (limit) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * limit);
  };
}

export interface ChurnOptions {
  /** As namespace/name. The claims go in its namespace. */
  network: string;
  /** More machines than addresses make addresses change hands. */
  machines: number;
  random: Random;
  signal: AbortSignal;
  pauseMs?: number;
}

/** Creates and deletes claims at random until the signal aborts. Gives the number of changes. */
export async function churn(
  client: Client,
  { network, machines, random, signal, pauseMs = 20 }: ChurnOptions,
): Promise<number> {
  const present = new Set<number>();
  let changes = 0;
  for (; !signal.aborted; changes++) {
    const n = 1 + random(machines);
    const object = claim(`${parseKey(network).namespace}/churn-${n}`, { networkName: network, macAddress: mac(n) });
    if (present.delete(n)) await client.delete(Claim, object.metadata);
    else {
      await client.create(Claim, object as Claim);
      present.add(n);
    }
    await sleep(random(2 * pauseMs));
  }
  return changes;
}

/** Kills one daemon, or now and then all, and starts them again. */
export async function crashSome(daemons: Daemon[], random: Random): Promise<void> {
  await sleep(random(800));
  const chosen = random(daemons.length);
  const victims = random(4) === 0 ? daemons : daemons.slice(chosen, chosen + 1);
  await Promise.all(victims.map((daemon) => daemon.kill()));
  await Promise.all(victims.map((daemon) => daemon.start().ready()));
}

/** The addresses that a claim shows, by the ledger's name for each NIC. */
function shownBy(object: Claim | undefined): Map<string, string> {
  const shown = new Map<string, string>();
  for (const { networkName, interfaceName, macAddress, allocatedIPAddress } of object?.status?.networkConfigs ?? []) {
    if (object && allocatedIPAddress)
      shown.set(
        `${Claim.kind}/${keyOf(object.metadata)}/${interfaceName ?? macAddress}`,
        `${allocatedIPAddress} on ${networkName}`,
      );
  }
  return shown;
}

export interface Sightings {
  /** Each address that was shown twice at once, or left its claim. */
  faults: string[];
  allocations: number;
}

/** Judges every version of every claim until the signal aborts. No claim may change its ipAddress meanwhile. */
export async function watchAddresses(client: Client, signal: AbortSignal): Promise<Sightings> {
  const seen: Sightings = { faults: [], allocations: 0 };
  const holders = new Map<string, string>();
  const informer = new Informer(client, Claim, { log: pino({ level: "silent" }) });
  informer.onChange((_key, now, before) => {
    const [has, had] = [shownBy(now), shownBy(before)];
    for (const [nic, address] of had) {
      holders.delete(address);
      if (now && has.get(nic) !== address) seen.faults.push(`${nic} moved from ${address} to ${has.get(nic)}`);
    }
    for (const [nic, address] of has) {
      if (holders.has(address)) seen.faults.push(`${nic} and ${holders.get(address)} both show ${address}`);
      holders.set(address, nic);
      if (!had.has(nic)) seen.allocations++;
    }
  });
  void informer.run(signal);
  await informer.synced;
  return seen;
}

/** Throws unless every claim has been answered, and the ledger holds for claims exactly what they show. */
export async function checkLedger(client: Client): Promise<void> {
  const [claims, blocks] = await Promise.all([client.list(Claim), client.list(IPBlock)]);
  for (const { metadata, status } of claims) assert(status, `${keyOf(metadata)} has no status`);
  const held = blocks.flatMap(({ spec }) =>
    Object.entries(spec.entries)
      .filter(([, { owner, releasedAt }]) => !releasedAt && owner.startsWith(`${Claim.kind}/`))
      .map(([address, { owner }]) => `${owner} ${address} on ${spec.network}`),
  );
  const shown = claims.flatMap((object) => [...shownBy(object)].map((pair) => pair.join(" ")));
  assert.deepEqual(held.sort(), shown.sort());
}
