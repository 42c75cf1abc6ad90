import { GROUP } from "#api/kinds";
import { CustomResourceDefinition } from "#kube/kinds";
import type { Client } from "#kube/client";
import { controllerOf } from "#kube/object";
import { Site } from "#sites/kinds";
import { SiteWorkload } from "#sites/workload";
import { type Child, type ChildKind, SITE_CREATED } from "./children.js";
import { Problem } from "./problem.js";
import { selects } from "./selection.js";
import { outdated } from "./store.js";

export const SITE_CRD = `${Site.plural}.${GROUP}`;

export interface Stored {
  kind: ChildKind;
  child: Child;
}

/** Deletes children that are no longer wanted. A cache's word is not enough for that. */
export async function prune(client: Client, workload: SiteWorkload, unwanted: Stored[]): Promise<void> {
  const left = unwanted.filter(({ child }) => !child.metadata.deletionTimestamp);
  if (left.length === 0) return;
  const live = await client.get(SiteWorkload, workload.metadata);
  const { uid, generation } = workload.metadata;
  if (!live || live.metadata.uid !== uid || live.metadata.generation !== generation) throw outdated();
  for (const { kind, child } of left) {
    const { name, namespace, uid } = child.metadata;
    await client.delete(kind, { name, namespace, uid });
  }
}

/** Throws unless the workload has really left this site. */
export async function confirmLeft(client: Client, workload: SiteWorkload, name: string, held: Stored[]): Promise<void> {
  const site = await client.get(Site, { name });
  if (site && selects(workload.spec.siteSelector, site)) throw outdated();
  if (site) return;
  const crd = await client.get(CustomResourceDefinition, { name: SITE_CRD });
  if (held.every(({ child }) => sawSiteGo(child, workload, crd))) return;
  const [{ kind, child }] = held as [Stored];
  throw new Problem(
    "SiteMissing",
    `There is no such Site, but a restore may yet bring it. Create it, or delete the ${kind.kind} ${child.metadata.name}.`,
  );
}

/** A Site was deleted on purpose if neither the workload nor the Sites' CRD has been replaced since it was there. */
function sawSiteGo(child: Child, workload: SiteWorkload, crd: CustomResourceDefinition | undefined): boolean {
  if (!crd || crd.metadata.deletionTimestamp || controllerOf(child)?.uid !== workload.metadata.uid) return false;
  return (child.metadata.annotations?.[SITE_CREATED] ?? "") >= (crd.metadata.creationTimestamp ?? "");
}
