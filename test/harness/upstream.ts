import { readFileSync } from "node:fs";
import { join } from "node:path";
import { groupOf, type Kind } from "#kube/object";
import { type Manifest, parseManifests } from "#sandbox/objects";

/** A folder of other projects' real CRDs, named `group_plural.yaml`, with their manifests in `../manifests`. */
export const UPSTREAM_CRDS = process.env.UPSTREAM_CRDS;

/** Another project's CRD: the real one if `UPSTREAM_CRDS` is set, else a stand-in that takes any fields. */
export function upstreamCrd(kind: Kind, { status = false } = {}): Manifest {
  const group = groupOf(kind);
  if (UPSTREAM_CRDS)
    return parseManifests(readFileSync(join(UPSTREAM_CRDS, `${group}_${kind.plural}.yaml`), "utf8"))[0] as Manifest;
  return standInCrd(kind, { status });
}

export function standInCrd(kind: Kind, { status = false } = {}): Manifest {
  const group = groupOf(kind);
  const version = {
    name: kind.apiVersion.slice(group.length + 1),
    served: true,
    storage: true,
    subresources: status ? { status: {} } : undefined,
    schema: { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } },
  };
  const spec = {
    group,
    scope: kind.namespaced ? "Namespaced" : "Cluster",
    names: { kind: kind.kind, plural: kind.plural },
    versions: [version],
  };
  const crd = {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${kind.plural}.${group}` },
    spec,
  };
  return crd;
}

/** The text of a manifest that another project publishes. Only if `UPSTREAM_CRDS` is set. */
export const upstreamManifest = (name: string): string =>
  readFileSync(join(UPSTREAM_CRDS ?? "", "../manifests", `${name}.yaml`), "utf8");
