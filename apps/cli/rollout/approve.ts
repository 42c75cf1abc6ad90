import { someOf } from "#kube/conditions";
import { Node } from "#kube/kinds";
import { APPROVED_ANNOTATION, approvalOf, approvedNodes, EVERY_NODE } from "#rollout/policy";
import { isConflict } from "#kube/errors";
import type { Invocation } from "../commands.js";
import { Failure } from "../failure.js";
import { print, printData } from "../output.js";
import { PROGRAM } from "../program.js";
import { listAll } from "../read.js";
import { counted } from "../words.js";
import { nameOf, Reader, type Rollout } from "./read.js";

export interface ApproveFlags {
  all?: boolean;
  selector?: string;
}

const TRIES = 5;

export async function run(invocation: Invocation<ApproveFlags>): Promise<void> {
  const { flags, args } = invocation;
  const [target = "", typed = "", ...named] = args;
  const revision = typed.trim().toLowerCase();
  if ([named.length > 0, flags.all, flags.selector].filter(Boolean).length !== 1)
    throw new Failure("say which nodes to approve, in one way", "Name them, or pass --selector or --all.");

  const rollout = await new Reader(invocation).one(target);
  const look = `\`${PROGRAM} rollout status ${nameOf(rollout)}\` shows the revision and the nodes.`;
  if (!rollout.revision) throw new Failure(`${nameOf(rollout)} has no revision to approve`, rollout.verdict.message);
  if (!rollout.manual) throw new Failure(`${nameOf(rollout)} needs no approval`, "Its rollout is Auto, not Manual.");
  if (rollout.revision !== revision)
    throw new Failure(`the revision of ${nameOf(rollout)} is ${rollout.revision}, not ${typed}`, look);

  const nodes = flags.all ? [EVERY_NODE] : await chosenNodes(invocation, rollout, named, look);
  await addApproval(invocation, rollout, revision, nodes);
  if (flags.output) return printData(flags.output, { revision, nodes });
  print(`Approved ${revision} of ${nameOf(rollout)} for ${flags.all ? "every node" : counted(nodes.length, "node")}.`);
}

/** A selector is resolved now, so that a node cannot label itself into an approval later. */
async function chosenNodes(
  { client, flags }: Invocation<ApproveFlags>,
  { plan }: Rollout,
  named: string[],
  look: string,
) {
  const members = new Set(Object.values(plan?.states ?? {}).flatMap((some) => some.map(({ name }) => name)));
  if (flags.selector) {
    const nodes = await listAll(client, Node, { labelSelector: flags.selector });
    const names = nodes.map(({ metadata }) => metadata.name).filter((name) => members.has(name));
    if (names.length === 0) throw new Failure(`no node of the rollout matches ${flags.selector}`, look);
    return names;
  }
  const names = [...new Set(named.flatMap((text) => text.toLowerCase().match(/[^\s,]+/g) ?? []))];
  const strangers = names.filter((name) => !members.has(name));
  if (strangers.length > 0) throw new Failure(`not in the rollout: ${someOf(strangers, ", ")}`, look);
  return names;
}

/** By compare-and-swap, so that two people's approvals both stand. */
async function addApproval({ client }: Invocation, { kind, object }: Rollout, revision: string, nodes: string[]) {
  for (let tries = 1; ; tries++) {
    const { metadata } = (await client.get(kind, object.metadata)) ?? object;
    if (metadata.generation !== object.metadata.generation)
      throw new Failure(`${metadata.name} has just been edited`, "Look at its status again.");
    const approval = approvalOf(revision, new Set([...approvedNodes(metadata, revision), ...nodes]));
    const change = { resourceVersion: metadata.resourceVersion, annotations: { [APPROVED_ANNOTATION]: approval } };
    try {
      return await client.patch(kind, metadata, { metadata: change });
    } catch (error) {
      if (!isConflict(error) || tries === TRIES) throw error;
    }
  }
}
