import { IPBlock, IPPool } from "#api/kinds";
import { formatAddress } from "#ipam/address";
import { parsePool } from "#ipam/pool";
import type { Client } from "#kube/client";
import { someOf } from "#kube/conditions";
import { isConflict, isNotFound, messageOf } from "#kube/errors";
import { keyOf, qualify } from "#kube/object";
import { poolDemands } from "#ledger/pool-demands";
import { apiStore, blockWith } from "#ledger/store";
import type { Invocation } from "../commands.js";
import { Failure } from "../failure.js";
import { type Colour, note, paint, paragraph, print, printData, printLines, progress } from "../output.js";
import { PROGRAM } from "../program.js";
import { findPool, listAll, type Network, networksOf } from "../read.js";
import { counted, noneFound } from "../words.js";
import { readDemands } from "./holders.js";
import { missingIn, planRebuild, type Rebuild } from "./plan.js";
import { orphansOf, release } from "./release.js";

type Repair = Invocation<{ dryRun?: boolean; acceptLoss?: boolean; release?: boolean }>;

const RESULTS = {
  Rebuilt: ["green", "rebuilt"],
  WouldRebuild: ["green", "would be rebuilt"],
  Appeared: ["green", "came back meanwhile, and is left as it is"],
  NotRebuilt: ["red", "not rebuilt"],
} satisfies Record<string, [Colour, string]>;

interface Report {
  network: string;
  unknownHolders: string[];
  blocks: { cidr: string; result: keyof typeof RESULTS; entries: number; losses: string[] }[];
}

const say = (text: string, indent?: string) => printLines(paragraph(text, indent));

export async function run(repair: Repair): Promise<boolean | void> {
  const { client, flags, args, namespace, scope } = repair;
  const [named] = args;
  // Pools first: a block that is made between the two reads must not look missing.
  const pools = await listAll(client, IPPool);
  const networks = [...(await networksOf(client, pools, await listAll(client, IPBlock))).values()];
  if (flags.release) {
    if (!named) throw new Failure("--release needs a pool", `Name the deleted pool: ${PROGRAM} repair POOL --release`);
    return release(repair, qualify(named, namespace), networks);
  }

  const gone = new Set(networks.flatMap(orphansOf).map(({ entry }) => entry.pool));
  for (const key of gone) {
    if (named === undefined ? scope !== undefined && !key.startsWith(`${scope}/`) : key !== qualify(named, namespace))
      continue;
    if (pools.some(({ metadata }) => keyOf(metadata) === key)) continue;
    const remedy = `Create it again, or move them to another pool with \`${PROGRAM} repair ${key} --release\`.`;
    if (named !== undefined) throw new Failure(`pool ${key} is gone, but claims still hold its addresses`, remedy);
    note(`Pool ${key} is gone, but claims still hold its addresses. ${remedy}`);
  }

  const key = named === undefined ? undefined : keyOf((await findPool(repair, named)).metadata);
  const isChosen = ({ metadata }: IPPool) => (key ? keyOf(metadata) === key : !scope || metadata.namespace === scope);
  const chosen = networks.filter(({ objects }) => objects.some(isChosen));
  const damaged = chosen.filter((network) => missingIn(network.pools, network.replica.book).length > 0);
  const reports = await rebuildAll(repair, damaged);
  const results = reports.flatMap(({ blocks }) => blocks.map(({ result }) => result));

  if (flags.output) await printData(flags.output, { dryRun: flags.dryRun ?? false, networks: reports });
  else if (chosen.length === 0) note(noneFound("pools", scope));
  else if (damaged.length === 0) print("No block is missing.");
  else summarise(results);
  return !results.includes("NotRebuilt");
}

async function rebuildAll({ client, flags }: Repair, networks: Network[]): Promise<Report[]> {
  const demands = networks.length > 0 ? await readDemands(client) : [];
  const reports: Report[] = [];
  for (const { name, objects, pools, replica } of networks) {
    const own = [
      ...demands.filter(({ network }) => network === name),
      ...objects.flatMap((object) => poolDemands(parsePool(object), object)),
    ];
    const { rebuilds, unknown } = planRebuild(pools, replica.book, own, Date.now());
    const report: Report = { network: name, unknownHolders: unknown, blocks: [] };
    reports.push(report);
    if (!flags.output) {
      print(paint("bold", `Network ${name}`), ` lacks ${counted(rebuilds.length, "block")}`);
      if (unknown.length > 0) say(`No status shows what these held, if anything: ${someOf(unknown, ", ", 20)}.`, "  ");
    }
    for (const rebuild of rebuilds) {
      progress("Rebuilding blocks", report.blocks.length, rebuilds.length);
      const { base, lines, losses } = rebuild;
      const allowed = flags.acceptLoss || unknown.length + losses.length === 0;
      const result = !allowed ? "NotRebuilt" : flags.dryRun ? "WouldRebuild" : await create(client, name, rebuild);
      const cidr = `${formatAddress(base)}/24`;
      report.blocks.push({ cidr, result, entries: lines.length, losses });
      if (flags.output) continue;
      const [colour, words] = RESULTS[result];
      print(`  ${cidr}: ${counted(lines.length, "address", "addresses")} known; `, paint(colour, words));
      for (const loss of losses) say(loss, "    ");
    }
  }
  return reports;
}

/** A block is made whole in one create, which fails if it exists. */
async function create(client: Client, network: string, { base, lines }: Rebuild): Promise<"Rebuilt" | "Appeared"> {
  try {
    await apiStore(client, network).write(blockWith(network, base, undefined, lines));
    return "Rebuilt";
  } catch (error) {
    if (isConflict(error)) return "Appeared";
    throw isNotFound(error)
      ? new Failure(messageOf(error), `Create the namespace of ${network}, and run this again.`)
      : error;
  }
}

function summarise(results: (keyof typeof RESULTS)[]): void {
  print();
  if (results.includes("Rebuilt") || results.includes("WouldRebuild"))
    say("No status records the addresses of deleted claims. They count as free, though a lease on one may still run.");
  if (!results.includes("NotRebuilt")) return;
  say(
    "Restore the IPBlocks or the claims' status from a backup if you can. Otherwise add --accept-loss: a machine " +
      "whose address is not known then gets a new one, and its old one may go to another while still in use.",
  );
}
