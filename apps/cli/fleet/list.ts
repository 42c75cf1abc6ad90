import { ClusterInfo, LOGS_SERVED, SYNCED } from "#fleet/kinds";
import { findCondition, isStale, someOf } from "#kube/conditions";
import { keyOf } from "#kube/object";
import type { Invocation } from "../commands.js";
import { note, paint, paragraph, printData, printLines, printTable, warn } from "../output.js";
import { listAll } from "../read.js";
import { duration, noneFound, number } from "../words.js";

const CHECK_CLUSTER = "Check that it is up, and look for HubUnreachable Events in its berth namespace.";
const LOGS_WELL = new Set(["Listening", "Off", "NoCA"]);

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
  // One cluster's account could otherwise pose as another.
  const isInPlace = ({ metadata }: ClusterInfo) => metadata.name === metadata.namespace;
  for (const { metadata } of all.filter((info) => !isInPlace(info)))
    warn(`the ClusterInfo ${keyOf(metadata)} is left out: its name is not its namespace's.`);
  const items = all.filter(isInPlace).map(summarise);
  if (flags.output) return printData(flags.output, { items });
  if (items.length === 0) return note(noneFound("clusters", namespace));

  printTable(
    ["NAME", "VERSION", "VENDOR", "CLOUD", "NODES", "POOLS", "USED", "FREE", "LOGS", "CHANGED", "STATE"],
    items.map(({ name, version, kubeVendor, cloudVendor, poolTotals: totals, lastChangeTime, state, ...item }) => [
      name,
      ...[version, kubeVendor, cloudVendor].map((text) => text?.slice(0, 40) ?? "-"),
      share(item.readyNodeCount, item.nodeCount),
      share(totals && totals.pools - totals.faulty, totals?.pools),
      totals ? number(totals.used) : "-",
      totals ? number(totals.available) : "-",
      item.logs?.slice(0, 40) ?? "-",
      lastChangeTime ? duration(Date.now() - Date.parse(lastChangeTime)) : "-",
      paint(state === "Synced" ? "green" : "red", state),
    ]),
  );
  const details = items.flatMap(({ name, faults }) =>
    faults.flatMap(({ reason, message }) => [[`${name}: `, paint("yellow", reason)], ...paragraph(message, "  ")]),
  );
  if (details.length > 0) printLines([[], ...details]);
}

function summarise(info: ClusterInfo) {
  const { conditions: _, pools = [], ...status } = info.status ?? {};
  const logs = findCondition(info, LOGS_SERVED);
  const behind = whyBehind(info);
  const faultyPools = pools.flatMap(({ name, faults }) => (faults ? `${name} (${faults.join()})` : []));
  const faults = [
    behind,
    logs && !LOGS_WELL.has(logs.reason) && { reason: logs.reason, message: logs.message },
    faultyPools.length > 0 && { reason: "PoolFaults", message: someOf(faultyPools, ", ") },
  ].flatMap((fault) => fault || []);
  return { name: info.metadata.name, state: behind?.reason ?? "Synced", ...status, pools, logs: logs?.reason, faults };
}

function whyBehind(info: ClusterInfo): { reason: string; message: string } | undefined {
  const synced = findCondition(info, SYNCED);
  if (!synced) return { reason: "NoStatus", message: `The cluster has never reported. ${CHECK_CLUSTER}` };
  if (isStale(info, SYNCED))
    return { reason: "Stale", message: `The cluster has not answered the last change of its spec. ${CHECK_CLUSTER}` };
  return synced.status === "True" ? undefined : { reason: "Unsynced", message: synced.message };
}

const share = (well: number | undefined, all: number | undefined) =>
  well === undefined || all === undefined ? "-" : paint(well < all ? "yellow" : undefined, `${well}/${all}`);
