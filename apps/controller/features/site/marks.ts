import type { Node } from "#kube/kinds";
import { type MarkRecord, marksOf, marksOn, type Step, stepTo } from "#kube/marks";
import type { Site } from "#sites/kinds";

const ZONE = "label:topology.kubernetes.io/zone";

/** How to give a node its site's labels, annotations and taints. */
export function planMarks(node: Node, site: Site | undefined, recorded: MarkRecord): Step {
  const present = marksOn(node);
  const wanted = marksOf(site?.spec?.labels, site?.spec?.annotations, site?.spec?.taints);
  // A zone that somebody else has given the node is theirs.
  if (
    site &&
    (present[ZONE] === undefined || present[ZONE] === recorded[ZONE]?.set) &&
    recorded[ZONE]?.was === undefined
  )
    wanted[ZONE] ??= site.metadata.name;

  return stepTo(wanted, present, recorded);
}
