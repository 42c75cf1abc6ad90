import type { StaticPodSet } from "#rollout/static-kinds";
import type { Invocation } from "../commands.js";
import { Failure } from "../failure.js";
import { print, printData } from "../output.js";
import { counted } from "../words.js";
import { nameOf, Reader } from "./read.js";

export async function run(invocation: Invocation): Promise<void> {
  const { client, flags, args } = invocation;
  const rollout = await new Reader(invocation).one(args[0] ?? "");
  const { kind, object, revision, plan, verdict } = rollout;
  const nodes = plan?.states.Failed.map(({ name }) => name) ?? [];
  if (nodes.length === 0) throw new Failure(`${nameOf(rollout)} has not halted`, verdict.message);
  const { retry = 0 } = (object as StaticPodSet).spec;
  await client.patch(kind, object.metadata, { spec: { retry: retry + 1 } });
  if (flags.output) return printData(flags.output, { revision, nodes });
  print(`Trying ${revision} of ${nameOf(rollout)} again on ${counted(nodes.length, "node")}.`);
}
