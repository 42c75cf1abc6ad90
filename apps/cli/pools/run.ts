import { IPPool } from "#api/kinds";
import { type Fault, faultsOf } from "#ipam/faults";
import { networkOf } from "#ipam/pool";
import { parseCIDR } from "#ipam/ranges";
import { keyOf } from "#kube/object";
import type { Invocation } from "../commands.js";
import { note, type Piece, paint, paragraph, printData, printLines, printTable, warn } from "../output.js";
import { controllerStopped, listAll } from "../read.js";
import { CHECK_CONTROLLER, CONTROLLER_STOPPED, noneFound, number } from "../words.js";

const BAR_WIDTH = 10;
const NEARLY_FULL = 0.9;

export async function run({ client, scope, flags }: Invocation): Promise<void> {
  const [objects, stopped] = await Promise.all([
    listAll(client, IPPool, { namespace: scope }),
    controllerStopped(client),
  ]);
  const items = objects.map((pool) => ({
    namespace: pool.metadata.namespace,
    name: pool.metadata.name,
    network: networkOf(pool),
    cidr: parseCIDR(pool.spec.ipv4Config.cidr).cidr,
    ...pool.status?.ipv4,
    speakers: pool.status?.speakers ?? [],
    faults: faultsOf(pool, CHECK_CONTROLLER),
  }));
  if (stopped) warn(`${CONTROLLER_STOPPED} ${CHECK_CONTROLLER}`);
  if (flags.output) return printData(flags.output, { items });
  if (items.length === 0) return note(noneFound("pools", scope));

  const from = scope === undefined ? 0 : 1;
  printTable(
    ["NAMESPACE", "NAME", "CIDR", "USAGE", "USED", "FREE", "SPEAKERS", "HEALTH"].slice(from),
    items.map(({ namespace = "", name, cidr, used, available, released = 0, speakers, faults }) =>
      [
        namespace,
        name,
        cidr,
        used === undefined || available === undefined ? "-" : bar(used + released, available),
        used === undefined ? "-" : number(used),
        available === undefined ? "-" : number(available),
        speakers.join() || "-",
        faults.length === 0 ? paint("green", "OK") : painted(faults),
      ].slice(from),
    ),
  );
  const details = items.flatMap((item) =>
    item.faults.flatMap((fault) => [[`${keyOf(item)}: `, painted([fault])], ...paragraph(fault.message, "  ")]),
  );
  if (details.length > 0) printLines([[], ...details]);
}

const painted = (faults: Fault[]): Piece =>
  paint(faults.some(({ grave }) => grave) ? "red" : "yellow", faults.map(({ reason }) => reason).join());

/** Empty and full are shown only when they are exactly so. */
function bar(taken: number, free: number): Piece[] {
  if (taken + free === 0) return ["-"];
  const share = free === 0 ? 1 : taken / (taken + free);
  const outOf = (whole: number) =>
    share === 0 || share === 1 ? share * whole : Math.min(whole - 1, Math.max(1, Math.round(share * whole)));
  return [
    paint(free === 0 ? "red" : share >= NEARLY_FULL ? "yellow" : "green", "█".repeat(outOf(BAR_WIDTH))),
    paint("dim", "░".repeat(BAR_WIDTH - outOf(BAR_WIDTH))),
    `${share > 0 && share < 0.01 ? "<1" : outOf(100)}%`.padStart(5),
  ];
}
