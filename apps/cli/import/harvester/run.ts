import { connect } from "../../cluster.js";
import { Failure } from "../../failure.js";
import { note, paint, print, printData, printTable, warn } from "../../output.js";
import { PROGRAM } from "../../program.js";
import type { HarvesterFlags } from "../command.js";
import { DryRunClient } from "./dry-run.js";
import { Migration } from "./migration.js";
import { requireStopped, survey } from "./survey.js";

export async function importHarvester(flags: HarvesterFlags): Promise<void> {
  const { activate, dryRun = false } = flags;
  if (flags.namespace)
    throw new Failure("a pool's claims can be in any namespace, so all are imported together", "Leave out -n.");
  const { client } = await connect(flags);
  // Before reading, so that what is read is Harvester's last word.
  if (activate) await requireStopped(client);
  const found = await survey(client);
  if (found.sourcePools.length === 0)
    throw new Failure("vm-dhcp-controller has no IPPool in this cluster", "Check --kubeconfig and --context.");

  const migration = new Migration(dryRun ? new DryRunClient(client.connection, { name: "berth" }) : client, found, {
    warn: (subject, message) => warn(`${subject}: ${message}`),
    error(subject, message) {
      note(paint("red", "error: "), `${subject}: ${message}`);
      process.exitCode = 1;
    },
  });
  await migration.copyClaims();
  await migration.stagePools();
  if (activate) {
    if (!dryRun) await migration.awaitController(flags.timeout * 1000);
    await migration.activatePools();
    if (!dryRun) await migration.verify(flags.timeout * 1000);
  }

  const pools = [...migration.results.values()].sort((a, b) => (a.pool < b.pool ? -1 : 1));
  if (flags.output) return printData(flags.output, { dryRun, pools, claims: migration.writer.counts });
  printTable(
    ["POOL", "STATE", "ADDRESSES", "AS RESERVATIONS"],
    pools.map(({ pool, state, addresses, reserved }) => [pool, state, `${addresses ?? "-"}`, `${reserved ?? "-"}`]),
  );
  print(`Claims: ${migration.writer.summary}.`);
  if (dryRun) print("This was a dry run: nothing was written.");
  else if (!activate && pools.some(({ state }) => state === "Staged"))
    print(
      `Staged pools are paused. Stop vm-dhcp-controller and its agents, then run: ${PROGRAM} import harvester --activate`,
    );
}
