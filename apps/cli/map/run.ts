import { blockOf, formatAddress, toAddress } from "#ipam/address";
import { isPoolOwned } from "#ipam/demand";
import type { Pool } from "#ipam/pool";
import { overlaps, parseCIDR, sizeOf } from "#ipam/ranges";
import type { Invocation } from "../commands.js";
import { Failure } from "../failure.js";
import { type Colour, type Piece, paint, printData, printLines } from "../output.js";
import { PROGRAM } from "../program.js";
import { guarded, ifAllowed, readNode, readPool } from "../read.js";
import { number } from "../words.js";
import { type Cell, cellsOf, STATES, type State } from "./cells.js";

const LOOKS: Record<State, { sign: string; colour?: Colour; label: string }> = {
  unknown: { sign: "?", colour: "red", label: "block missing" },
  conflict: { sign: "!", colour: "red", label: "contested" },
  held: { sign: "#", colour: "green", label: "held" },
  released: { sign: "~", colour: "yellow", label: "kept back" },
  reserved: { sign: "R", colour: "blue", label: "reserved" },
  free: { sign: ".", label: "free" },
  excluded: { sign: "x", colour: "magenta", label: "excluded" },
  special: { sign: "*", colour: "cyan", label: "network's own" },
  outside: { sign: "-", colour: "dim", label: "out of range" },
};
const PARTLY_HELD = paint("green", "+");
const LEGEND_COLUMNS = 3;

export async function run(invocation: Invocation): Promise<void> {
  const { client, flags, args } = invocation;
  const { object, network, pool } = await readPool(invocation, args[0] ?? "");
  const view = viewOf(pool, args[1]);
  const speakers = await guarded(
    Promise.all((object.status?.speakers ?? []).map((node) => readNode(client, node, pool.key))),
  );
  const contested = (ifAllowed(speakers) ?? [])
    .flatMap(({ findings }) => [...(findings?.machines ?? []), ...(findings?.declines ?? [])])
    .map(({ address }) => toAddress(address));
  const cells = cellsOf(pool, network.replica.book, view, contested, Date.now());
  const totals = STATES.map(
    (state) => [state, cells.reduce((sum, { counts }) => sum + counts[state], 0)] as const,
  ).filter(([, count]) => count > 0);

  if (flags.output) {
    return printData(flags.output, {
      pool: pool.key,
      cidr: view.cidr,
      totals: Object.fromEntries(totals),
      cells: cells.map(({ first, last, counts }) => ({
        first: formatAddress(first),
        last: formatAddress(last),
        ...Object.fromEntries(Object.entries(counts).filter(([, count]) => count > 0)),
      })),
    });
  }

  const step = sizeOf([view]) / cells.length;
  const legend = totals.map(([state, count]): Piece[] => {
    const { sign, colour, label } = LOOKS[state];
    return [paint(colour, sign), ` ${number(count)} ${label}`.padEnd(25)];
  });
  const inUse = [...network.replica.book.lines(view)].find(({ entry }) => !isPoolOwned(entry.owner));
  const example = `${formatAddress(blockOf(inUse?.address ?? view.first))}/24`;
  const zoom = [PARTLY_HELD, ` partly held. Zoom in: ${PROGRAM} map ${pool.key} ${example}`];
  printLines([
    [paint("bold", pool.key), `  ${view.cidr}, ${step === 1 ? "one address" : `${number(step)} addresses`} to a sign`],
    [],
    ...grid(cells, step),
    [],
    ...chunks(legend, LEGEND_COLUMNS).map((row) => row.flat()),
    ...(step > 1 ? [zoom] : []),
  ]);
}

function viewOf({ subnet, key }: Pool, text: string | undefined): Pool["subnet"] {
  if (text === undefined) return subnet;
  const remedy = `Give a part of ${subnet.cidr}, such as ${formatAddress(subnet.first)}/24.`;
  let view: Pool["subnet"];
  try {
    view = parseCIDR(text.includes("/") ? text : `${text}/24`);
  } catch {
    throw new Failure(`${text} is not a CIDR`, remedy);
  }
  if (!overlaps(view, subnet)) throw new Failure(`${view.cidr} is outside pool ${key}`, remedy);
  return sizeOf([view]) < sizeOf([subnet]) ? view : subnet;
}

const chunks = <T>(items: T[], size: number): T[][] =>
  Array.from({ length: Math.ceil(items.length / size) }, (_, i) => items.slice(i * size, (i + 1) * size));

/** At most 16 rows of 80 columns. Up to a /24 there is room for a ruler. */
function grid(cells: Cell[], step: number): Piece[][] {
  const roomy = cells.length <= 256;
  const rows = chunks(cells, roomy ? 16 : 64);
  const labels = rows.map((row) => formatAddress((row[0] as Cell).first));
  const width = Math.max(...labels.map(({ length }) => length)) + 1;
  const ruler = rows[0]?.map((_, i) => `+${i}`.padStart(4)).join("") ?? "";
  const lines = rows.map((row, i) => [
    paint("dim", (labels[i] ?? "").padEnd(width)),
    ...row.flatMap((cell) => [roomy ? "   " : "", signOf(cell, step)]),
  ]);
  return roomy ? [[paint("dim", " ".repeat(width) + ruler)], ...lines] : lines;
}

function signOf({ counts }: Cell, step: number): Piece {
  const state = STATES.find((candidate) => counts[candidate] > 0) ?? "outside";
  if (state === "held" && step > 1 && counts.free > 0) return PARTLY_HELD;
  return paint(LOOKS[state].colour, LOOKS[state].sign);
}
