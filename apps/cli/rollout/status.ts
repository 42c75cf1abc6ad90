import { STATES, type State } from "#rollout/plan";
import { isFault } from "#rollout/verdict";
import type { Invocation } from "../commands.js";
import { type Colour, note, paint, paragraph, print, printData, printLines, printTable, warn } from "../output.js";
import { PROGRAM } from "../program.js";
import { controllerStopped } from "../read.js";
import { CHECK_CONTROLLER, CONTROLLER_STOPPED, noneFound, number } from "../words.js";
import { nameOf, Reader, type Rollout } from "./read.js";

const COLOURS: Partial<Record<State, Colour>> = { Failed: "red", Down: "red", Lost: "yellow", Updated: "green" };

const nodesOf = ({ plan }: Rollout) =>
  STATES.flatMap((state) => plan?.states[state].map(({ name, detail }) => ({ name, state, detail })) ?? []);

const painted = ({ verdict }: Rollout) =>
  paint(verdict.ok ? "green" : isFault(verdict) ? "red" : "yellow", verdict.reason);

const modeOf = ({ manual }: Rollout) => (manual === undefined ? undefined : manual ? "Manual" : "Auto");

const dataOf = (rollout: Rollout) => ({
  kind: rollout.kind.kind,
  namespace: rollout.object.metadata.namespace,
  name: rollout.object.metadata.name,
  mode: modeOf(rollout),
  revision: rollout.revision,
  budget: rollout.plan?.limit,
  reason: rollout.verdict.reason,
  message: rollout.verdict.message,
  nodes: nodesOf(rollout),
});

export async function run(invocation: Invocation): Promise<boolean> {
  const { client, scope, flags, args } = invocation;
  const reader = new Reader(invocation);
  const [found, stopped] = await Promise.all([args[0] ? reader.one(args[0]) : reader.all(), controllerStopped(client)]);
  if (stopped) warn(`${CONTROLLER_STOPPED} ${CHECK_CONTROLLER}`);
  if (flags.output) await printData(flags.output, Array.isArray(found) ? { items: found.map(dataOf) } : dataOf(found));
  else if (!Array.isArray(found)) printOne(found);
  else if (found.length === 0) note(noneFound("rollouts", scope));
  else printAll(found, scope === undefined ? 0 : 1);
  return ![found].flat().some(({ verdict }) => isFault(verdict));
}

function printAll(rollouts: Rollout[], from: number): void {
  printTable(
    ["NAMESPACE", "NAME", "MODE", "REVISION", "UPDATED", "OFFLINE", "STATE"].slice(from),
    rollouts.map((rollout) => {
      const { object, revision = "-", plan } = rollout;
      const count = (...states: State[]) => number(states.flatMap((state) => plan?.states[state] ?? []).length);
      const counts = plan ? [`${count("Updated", "Down")}/${count(...STATES)}`, count("Offline", "Lost")] : ["-", "-"];
      const names = [object.metadata.namespace ?? "-", nameOf(rollout), modeOf(rollout) ?? "-", revision];
      return [...names, ...counts, painted(rollout)].slice(from);
    }),
  );
  const details = rollouts
    .filter(({ verdict }) => !verdict.ok)
    .flatMap((one) => [[`${nameOf(one)}: `, painted(one)], ...paragraph(one.verdict.message, "  ")]);
  if (details.length > 0) printLines([[], ...details]);
}

function printOne(rollout: Rollout): void {
  const { object, revision, plan, verdict } = rollout;
  print(`${nameOf(rollout)}: `, painted(rollout));
  printLines(paragraph(verdict.message, "  "));
  if (!plan || verdict.reason === "NoNodes") return;
  printLines([[`  Revision ${revision}, ${modeOf(rollout)}, ${number(plan.limit)} at a time.`], []]);
  printTable(
    ["NODE", "STATE", "DETAIL"],
    nodesOf(rollout).map(({ name, state, detail = "" }) => [name, paint(COLOURS[state], state), detail]),
  );
  const { namespace } = object.metadata;
  const target = `${namespace ? `-n ${namespace} ` : ""}${nameOf(rollout)}`;
  if (verdict.reason === "Halted") printLines([[], [`To try again: ${PROGRAM} rollout retry ${target}`]]);
  else if (plan.states.Unapproved.length > 0)
    printLines([[], [`To approve: ${PROGRAM} rollout approve ${target} ${revision} NODE...`]]);
}
