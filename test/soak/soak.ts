import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "#kube/errors";
import { Cluster } from "#sandbox/cluster";
import type { Daemon } from "#sandbox/daemon";
import { eventually } from "#sandbox/eventually";
import { checkLedger, churn, seeded, watchAddresses } from "../harness/churn.js";
import { DEPLOY } from "../harness/deploy.js";
import { program } from "../harness/programs.js";
import { Site } from "../harness/site.js";
import { AnswerJudge } from "./answers.js";
import { FAULTS, shuffledFaults, type Target } from "./faults.js";
import { keepAsking, keepBooting } from "./guests.js";
import { PatientClient } from "./patient-client.js";
import { Report } from "./report.js";

export interface Settings {
  minutes: number;
  seed: number;
}

const NODES = 3;
/** More than the pool's addresses, and with a short lease, so that addresses change hands. */
const MACHINES = 230;
const STRANGERS = 20;
const LEASE_TIME = 20;
/** Long enough for a killed leader's Lease to run out and a dead watch to be noticed. */
const SETTLE = { timeoutMs: 90_000, intervalMs: 500 };

/** Prints each fault and a summary. True if no promise was broken. */
export async function soak({ minutes, seed }: Settings): Promise<boolean> {
  const report = new Report();
  report.say(`npm run soak -- --minutes ${minutes} --seed ${seed}`);
  // A stream for each user, so that timing does not change who draws what.
  const seeds = seeded(seed);
  const stream = () => seeded(seeds(2 ** 32));

  const cluster = await Cluster.start({ deployFolder: DEPLOY, bundle: program });
  const controllers = [await cluster.startController()];
  const site = await Site.open(cluster, NODES, { leaseTime: LEASE_TIME });
  const { members } = site;
  const residents = await Promise.all(members.map(({ node }) => site.addMachine(node)));
  const asker = await cluster.addGuest({ mac: site.newMac() });

  const end = new AbortController();
  const { signal } = end;
  const watches = new AbortController();
  const judge = new AnswerJudge(report);
  await judge.follow(cluster.client, watches.signal);
  const sightings = await watchAddresses(cluster.client, watches.signal);
  const user = new PatientClient(cluster.client.connection, { name: "soak" });
  const scene = () => ({ random: stream(), report, signal });
  const load = Promise.all([
    churn(user, { network: `default/${site.name}`, machines: MACHINES, random: stream(), signal, pauseMs: 100 }),
    keepAsking(asker, MACHINES + STRANGERS, judge, scene()),
    ...residents.map(({ guest, address }) => keepBooting(guest, address, scene())),
  ]);

  async function audit(): Promise<void> {
    await user
      .alone(() => eventually(() => checkLedger(cluster.client), SETTLE))
      .catch((error) => report.violation(`the ledger and the claims disagree: ${messageOf(error)}`));
    for (const fault of sightings.faults.splice(0)) report.violation(fault);
    report.count("audits of the ledger");
  }

  const target: Target = { cluster, controllers, members, judge, random: stream() };
  const deadline = performance.now() + minutes * 60_000;
  try {
    for (let round = 0; performance.now() < deadline; round++) {
      const elect = round % 2 === 1;
      await replaceControllers(target, elect);
      report.say(`two controllers, ${elect ? "with" : "without"} leader election`);
      for (const name of shuffledFaults(target.random)) {
        if (performance.now() >= deadline) break;
        report.say(name);
        report.count(`faults: ${name}`);
        await FAULTS[name]!(target);
        await sleep(target.random(3000));
        assertRunning([...controllers, ...members.map(({ agent }) => agent)]);
      }
      await audit();
    }
  } catch (error) {
    report.violation(messageOf(error));
  }

  end.abort();
  const [changes] = await load;
  await audit();
  judge.settle();
  watches.abort();
  report.count("claims: created or deleted", changes);
  report.count("claims: addresses given", sightings.allocations);
  console.log(`\n${report.summary()}`);
  return report.violations.length === 0;
}

async function replaceControllers({ cluster, controllers }: Target, elect: boolean): Promise<void> {
  await Promise.all(controllers.splice(0).map((controller) => controller.stop()));
  const flags = elect ? [] : ["--no-leader-election"];
  controllers.push(await cluster.startController({ flags }), await cluster.startController({ flags }));
}

function assertRunning(daemons: Daemon[]): void {
  for (const { name, process } of daemons) if (!process.running) throw new Error(`${name} ended:\n${process.tail()}`);
}
