import type { Invocation } from "../commands.js";
import { type Painted, type Piece, paint, paragraph, printData, printLines } from "../output.js";
import { controllerStopped } from "../read.js";
import { CHECK_CONTROLLER, CONTROLLER_STOPPED } from "../words.js";
import { type Link, warning } from "./links.js";
import { parseTarget, Search } from "./search.js";
import { readLedgers, Walker } from "./walker.js";

const MARKS: Record<Link["state"], Painted> = {
  ok: paint("green", "ok    "),
  warning: paint("yellow", "warn  "),
  broken: paint("red", "BROKEN"),
  unknown: paint("dim", "?     "),
};
const LINK_WIDTH = 11;
const INDENT = " ".repeat(2 + MARKS.ok.text.length + 1 + LINK_WIDTH);

export async function run(invocation: Invocation): Promise<boolean> {
  const { client, flags, args } = invocation;
  const target = parseTarget(args[0] ?? "");
  const [ledgers, stopped] = await Promise.all([readLedgers(client), controllerStopped(client)]);
  const trails = await new Search(invocation, new Walker(client, ledgers)).find(target);
  if (stopped) for (const { links } of trails) links.push(warning("controller", CONTROLLER_STOPPED, CHECK_CONTROLLER));
  const links = trails.flatMap((trail) => trail.links);
  const firstBroken = links.find(({ state }) => state === "broken");

  if (flags.output) await printData(flags.output, { ok: !firstBroken, firstBroken, trails });
  else {
    const body = trails.flatMap((trail) => [[paint("bold", trail.subject)], ...trail.links.flatMap(linesOf), []]);
    printLines([...body, ...conclusion(links, firstBroken)]);
  }
  return !firstBroken;
}

function linesOf({ link, state, finding, remedy }: Link): Piece[][] {
  const line = ["  ", MARKS[state], " ", link.padEnd(LINK_WIDTH), finding];
  return state === "warning" && remedy ? [line, ...paragraph(remedy, INDENT, "dim")] : [line];
}

function conclusion(links: Link[], firstBroken: Link | undefined): Piece[][] {
  if (firstBroken) {
    const { link, finding, remedy = "" } = firstBroken;
    return [[paint("red", `The first broken link is ${link}: `), `${finding}.`], ...paragraph(remedy)];
  }
  if (links.some(({ state }) => state === "unknown"))
    return [["No link that you may read is broken. An administrator can check the rest."]];
  const next = links.some(({ link }) => link === "service")
    ? " If it still gives no answer, check the Service's endpoints."
    : " If there is still no lease, check the guest's DHCP client.";
  return [[paint("green", "No link is broken."), next]];
}
