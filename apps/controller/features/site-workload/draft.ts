// A site's Deployment or StatefulSet as its user describes it, before berth pins it.
import * as z from "zod";
import { toDotPath } from "zod/v4/core";
import { messageOf } from "#kube/errors";
import type { Site } from "#sites/kinds";
import type { SiteWorkload } from "#sites/workload";
import { childName } from "./names.js";
import { Patcher } from "./patch.js";
import { Problem } from "./problem.js";
import { selects } from "./selection.js";

type Override = NonNullable<SiteWorkload["spec"]["overrides"]>[number];

/** Each has the whole draft checked again. */
const MAX_APPLYING = 64;

const strings = z.record(z.string(), z.string()).nullish();
const strategy = z.looseObject({ type: z.string().nullish() }).nullish();
const containers = z.array(z.looseObject({ name: z.string() }));

/** Only what berth reads or adds to. The API server judges the rest. */
const shape = z.object({
  metadata: z.object({ labels: strings, annotations: strings }),
  spec: z.looseObject({
    strategy,
    updateStrategy: strategy,
    template: z.looseObject({
      metadata: z.looseObject({ labels: strings }).nullish(),
      spec: z.looseObject({
        containers,
        initContainers: containers.nullish(),
        nodeSelector: strings,
        tolerations: z.array(z.unknown()).nullish(),
      }),
    }),
  }),
});
export type Draft = z.infer<typeof shape>;

export function draftFor({ spec }: SiteWorkload, site: Site): Draft {
  const { name } = site.metadata;
  const field = spec.deployment ? "spec.deployment" : "spec.statefulSet";
  const draft = blame("InvalidSpec", field, () =>
    checked({ metadata: { labels: {}, annotations: {} }, spec: expand(spec.deployment ?? spec.statefulSet, name) }),
  );
  const patcher = new Patcher(draft);
  const applying = [...(spec.overrides ?? []).entries()].filter(([, override]) => appliesTo(override, site));
  if (applying.length > MAX_APPLYING)
    throw new Problem("BadOverride", `Merge some of spec.overrides: at most ${MAX_APPLYING} may apply to one site.`);
  for (const [n, override] of applying) {
    const step = (part: string, work: () => unknown) => blame("BadOverride", `spec.overrides[${n}].${part}`, work);
    const { replicas, images, patches } = override;
    if (replicas !== undefined) draft.spec.replicas = replicas;
    if (images) step("images", () => setImages(draft, expand(images, name)));
    patches?.forEach((patch, p) => step(`patches[${p}]`, () => patcher.apply(expand(patch, name))));
    if (patches) step("patches", () => checked(draft));
  }
  return draft;
}

const namedSites = new WeakMap<Override, Set<string>>();

function appliesTo(override: Override, site: Site): boolean {
  if (override.siteSelector) return selects(override.siteSelector, site);
  const named = namedSites.get(override) ?? new Set(override.sites);
  namedSites.set(override, named);
  return named.has(site.metadata.name);
}

function setImages({ spec }: Draft, images: Record<string, string>): void {
  const all = [...spec.template.spec.containers, ...(spec.template.spec.initContainers ?? [])];
  for (const [name, image] of Object.entries(images)) {
    const container = all.find((candidate) => candidate.name === name);
    if (!container) throw new Error(`there is no container ${JSON.stringify(name)}`);
    container.image = image;
  }
}

/** A copy with its placeholders filled in. What they give is a DNS label, which JSON need not escape. */
function expand<T>(value: T, site: string): T {
  const text = JSON.stringify(value).replace(/\{\{ *berth\.([^{}"]*)\}\}/gi, (whole, inside: string) => {
    const words = inside.trim().toLowerCase();
    if (words === "site") return site;
    const [, workload] = /^service +([a-z0-9][-a-z0-9.]*)$/.exec(words) ?? [];
    if (workload) return childName(workload, site);
    throw new Error(`${whole} is neither {{berth.site}} nor {{berth.service NAME}}`);
  });
  return JSON.parse(text) as T;
}

function checked(draft: unknown): Draft {
  const [issue] = shape.safeParse(draft).error?.issues ?? [];
  if (issue) throw new Error(`the child's ${toDotPath(issue.path)}: ${issue.message}`);
  return draft as Draft;
}

function blame<T>(reason: Problem["reason"], field: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw new Problem(reason, `Correct ${field}: ${messageOf(error)}.`);
  }
}
