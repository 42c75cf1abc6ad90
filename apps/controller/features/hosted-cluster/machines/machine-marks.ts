import * as z from "zod";
import type { Machine } from "#capi/kinds";
import { type MarkRecord, type Marks, marksOf } from "#kube/marks";
import { annotationOf } from "./roster.js";

const LABEL_PREFIX = "managed.berth.dev.";
export const NODE_POOL = "berth.dev/nodePool";
export const TAINTS = "berth.dev/nodePoolTaints";
/** On the Node, for whoever waits for its marks. berth does not go by it. */
export const SYNCED = "berth.dev/labelsSynced";
/** On the Machine, where no kubelet can write. */
export const RECORD = "berth.dev/nodeMarks";

const NAME = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?";
const DNS_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
const KEY = new RegExp(`^(${DNS_LABEL}(\\.${DNS_LABEL})*/)?${NAME}$`);
const VALUE = new RegExp(`^(${NAME})?$`);
const EFFECTS = ["NoSchedule", "PreferNoSchedule", "NoExecute"];
const MAX_TAINTS = 100;

const Taints = z
  .array(
    z.object({
      key: z.string().trim().max(317).regex(KEY, "not a valid key"),
      value: z.string().trim().regex(VALUE, "not a valid value").optional(),
      effect: z
        .string()
        .transform((given) => EFFECTS.find((effect) => effect.toLowerCase() === given.trim().toLowerCase()))
        .pipe(z.string(`must be one of ${EFFECTS.join(", ")}`)),
    }),
  )
  .max(MAX_TAINTS)
  .nullable();

const Stored = z.object({
  uid: z.string(),
  marks: z.record(z.string(), z.object({ set: z.string(), was: z.string().optional() })),
});

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** What berth has set on the Node with this UID. */
export function recordOn(machine: Machine, uid: string | undefined): MarkRecord {
  const { data } = Stored.safeParse(parseJson(annotationOf(machine, RECORD) ?? ""));
  return data && data.uid === uid ? data.marks : {};
}

/** The marks that a Machine asks for. Those of an annotation that cannot be read stay as they were recorded. */
export function marksFor(machine: Machine, recorded: MarkRecord): { wanted: Marks; problem?: string } {
  const wanted: Marks = {};
  const problems: string[] = [];
  const keep = (isKept: (mark: string) => boolean) => {
    for (const [mark, { set }] of Object.entries(recorded)) if (isKept(mark)) wanted[mark] = set;
  };

  for (const [label, value] of Object.entries(machine.metadata.labels ?? {})) {
    if (!label.startsWith(LABEL_PREFIX)) continue;
    const key = label.slice(LABEL_PREFIX.length);
    if (KEY.test(key)) wanted[`label:${key}`] = value;
    else problems.push(`the label ${label} is no valid key without its prefix`);
  }

  const pool = annotationOf(machine, NODE_POOL)?.split("/").at(-1)?.trim();
  if (pool && VALUE.test(pool)) wanted[`label:${NODE_POOL}`] = pool;
  else if (pool !== undefined) {
    problems.push(`the annotation ${NODE_POOL} must be NAMESPACE/NAME, with a name that fits a label`);
    keep((mark) => mark === `label:${NODE_POOL}`);
  }

  const { data: taints, error } = Taints.safeParse(parseJson(annotationOf(machine, TAINTS) ?? "[]"));
  const issue = error?.issues[0];
  if (issue) {
    const cause =
      issue.path.length > 0
        ? `is wrong at ${issue.path.join(".")}: ${issue.message}`
        : `must be a JSON list of at most ${MAX_TAINTS} taints`;
    problems.push(`the annotation ${TAINTS} ${cause}`);
    keep((mark) => mark.startsWith("taint:"));
  } else Object.assign(wanted, marksOf({}, {}, taints ?? []));

  if (problems.length === 0) wanted[`annotation:${SYNCED}`] = "true";
  return { wanted, problem: problems.join(", and ") || undefined };
}
