import { HEARTBEAT_LEASE } from "#fleet/heartbeat";
import { ClusterInfo } from "#fleet/kinds";
import { Lease } from "#kube/kinds";
import { keyOf } from "#kube/object";
import type { Invocation } from "../commands.js";
import { note, paint, paragraph, printData, printLines, printTable, warn } from "../output.js";
import { guarded, ifAllowed, listAll } from "../read.js";
import { duration, noneFound, number } from "../words.js";
import { summarise } from "./summary.js";

const Summary: typeof ClusterInfo = {
  ...ClusterInfo,
  trim: ({ metadata: { name, namespace, generation }, status }) => ({
    metadata: { name, namespace, generation },
    status: { ...status, nodeList: undefined, loggingCertificate: undefined },
  }),
};

/** A hub has a namespace for each cluster, so all are listed unless -n names one. */
export async function run({ client, flags }: Invocation): Promise<void> {
  const namespace = flags.allNamespaces ? undefined : flags.namespace;
  const all = await listAll(client, Summary, { namespace });
  const fieldSelector = `metadata.name=${HEARTBEAT_LEASE}`;
  const leases = ifAllowed(await guarded(listAll(client, Lease, { namespace, fieldSelector })));
  if (!leases) warn("you may not list Leases on the hub, so a cluster that has died may still show as Synced.");
  const heartbeats = leases && new Map(leases.map((lease) => [lease.metadata.namespace, lease]));
  const now = Date.now();
  const age = (time: string | undefined) => (time ? duration(now - Date.parse(time)) : "-");
  // One cluster's account could otherwise pose as another.
  const isInPlace = ({ metadata }: ClusterInfo) => metadata.name === metadata.namespace;
  for (const { metadata } of all.filter((info) => !isInPlace(info)))
    warn(`the ClusterInfo ${keyOf(metadata)} is left out: its name is not its namespace's.`);
  const items = all.filter(isInPlace).map((info) => summarise(info, heartbeats, now));
  if (flags.output) return printData(flags.output, { items });
  if (items.length === 0) return note(noneFound("clusters", namespace));

  printTable(
    ["NAME", "VERSION", "VENDOR", "CLOUD", "NODES", "POOLS", "USED", "FREE", "LOGS", "CHANGED", "HEARD", "STATE"],
    items.map(({ name, version, kubeVendor, cloudVendor, poolTotals: totals, lastChangeTime, state, ...item }) => [
      name,
      ...[version, kubeVendor, cloudVendor].map((text) => text?.slice(0, 40) ?? "-"),
      share(item.readyNodeCount, item.nodeCount),
      share(totals && totals.pools - totals.faulty, totals?.pools),
      totals ? number(totals.used) : "-",
      totals ? number(totals.available) : "-",
      item.logs?.slice(0, 40) ?? "-",
      age(lastChangeTime),
      leases ? age(item.lastHeardTime) : "unknown",
      paint(state === "Synced" ? "green" : "red", state),
    ]),
  );
  const details = items.flatMap(({ name, faults }) =>
    faults.flatMap(({ reason, message }) => [[`${name}: `, paint("yellow", reason)], ...paragraph(message, "  ")]),
  );
  if (details.length > 0) printLines([[], ...details]);
}

const share = (well: number | undefined, all: number | undefined) =>
  well === undefined || all === undefined ? "-" : paint(well < all ? "yellow" : undefined, `${well}/${all}`);
