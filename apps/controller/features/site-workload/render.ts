import { digest } from "#api/names";
import { ownedBy } from "#kube/object";
import { SITE_LABEL, type Site } from "#sites/kinds";
import { SiteWorkload } from "#sites/workload";
import { type Child, type ChildKind, Deployments, REVISION, Services, SITE_CREATED, StatefulSets } from "./children.js";
import { type Draft, draftFor } from "./draft.js";
import { childName, WORKLOAD_KEY, workloadLabel } from "./names.js";
import { Problem } from "./problem.js";

export interface Wanted {
  kind: ChildKind;
  object: Child;
}

/** What a site should have. Throws a Problem if the spec or an override makes no sense there. */
export function render(workload: SiteWorkload, site: Site): { pods: Wanted; service?: Wanted } {
  const { name: owner, namespace } = workload.metadata;
  const name = childName(owner, site.metadata.name);
  const selector = { [WORKLOAD_KEY]: workloadLabel(owner), [SITE_LABEL]: site.metadata.name };
  const child = (kind: ChildKind, spec: Child["spec"], given: Draft["metadata"] = {}): Wanted => {
    const annotations: Record<string, string> = {
      ...given.annotations,
      [WORKLOAD_KEY]: owner,
      [SITE_CREATED]: site.metadata.creationTimestamp ?? "",
    };
    const labels = { ...given.labels, ...selector };
    const metadata = { name, namespace, labels, annotations, ownerReferences: ownedBy(SiteWorkload, workload) };
    annotations[REVISION] = digest(JSON.stringify([metadata, spec]));
    return { kind, object: { metadata, spec } };
  };

  const { metadata, spec } = draftFor(workload, site);
  const pinned = { ...spec, selector: { matchLabels: selector }, template: pin(spec.template, site, selector) };
  const { statefulSet, service } = workload.spec;
  return {
    pods: statefulSet
      ? child(StatefulSets, { serviceName: name, ...pinned, updateStrategy: owning(spec.updateStrategy) }, metadata)
      : child(Deployments, { ...pinned, strategy: owning(spec.strategy) }, metadata),
    service:
      service &&
      child(Services, {
        type: "ClusterIP",
        clusterIP: service.headless ? "None" : undefined,
        selector,
        ports: service.ports,
      }),
  };
}

/** A defaulted `rollingUpdate` that berth had not applied would stay, and get any other type refused. */
function owning(strategy: Draft["spec"]["strategy"]) {
  return (strategy?.type ?? "RollingUpdate") === "RollingUpdate" ? { rollingUpdate: {}, ...strategy } : strategy;
}

function pin(template: Draft["spec"]["template"], site: Site, labels: Record<string, string>) {
  const { name } = site.metadata;
  const { nodeName, nodeSelector, tolerations } = template.spec;
  const stray = nodeName
    ? "nodeName"
    : (nodeSelector?.[SITE_LABEL] ?? name) !== name && `${SITE_LABEL} in nodeSelector`;
  if (stray)
    throw new Problem(
      "InvalidSpec",
      `Remove ${stray} from the pod template or its overrides: it would take the pods away from their site.`,
    );
  // Sorted and of any value, so that few edits of a Site restart its pods.
  const tolerated = (site.spec?.taints ?? [])
    .map(({ key, effect }) => ({ key, operator: "Exists", effect }))
    .sort((a, b) => (`${a.key} ${a.effect}` < `${b.key} ${b.effect}` ? -1 : 1));
  const all = [...(tolerations ?? []), ...tolerated];
  return {
    ...template,
    metadata: { ...template.metadata, labels: { ...template.metadata?.labels, ...labels } },
    spec: {
      ...template.spec,
      nodeSelector: { ...nodeSelector, [SITE_LABEL]: name },
      tolerations: all.length > 0 ? all : undefined,
    },
  };
}
