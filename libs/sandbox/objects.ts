import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parseAllDocuments } from "yaml";
import type { Client } from "#kube/client";
import { CustomResourceDefinition } from "#kube/kinds";
import type { Kind, KubeObject } from "#kube/object";
import { eventually } from "./eventually.js";

/** An object that names its own kind, as in a YAML file. */
export type Manifest = KubeObject & { apiVersion: string; kind: string };

interface Discovery {
  resources: { name: string; kind: string; namespaced: boolean }[];
}

interface CrdSpec {
  group: string;
  names: { kind: string };
  versions: { name: string; served: boolean }[];
}

export function parseManifests(yaml: string): Manifest[] {
  return parseAllDocuments(yaml).flatMap((document) => {
    if (document.errors[0]) throw document.errors[0];
    return (document.toJS() as Manifest | null) ?? [];
  });
}

export function readManifests(folder: string): Manifest[] {
  const files = readdirSync(folder).filter((file) => file.endsWith(".yaml"));
  return files.sort().flatMap((file) => parseManifests(readFileSync(join(folder, file), "utf8")));
}

/** Applies the objects in order, like `kubectl apply --server-side`. A CRD is usable once this returns. */
export async function applyObjects(client: Client, objects: readonly Manifest[]): Promise<void> {
  for (const object of objects) {
    const kind = await discover(client, object.apiVersion, object.kind);
    const namespace = kind.namespaced ? (object.metadata.namespace ?? "default") : undefined;
    await client.apply(kind, { ...object, metadata: { ...object.metadata, namespace } });
    if (object.kind === CustomResourceDefinition.kind)
      await served(client, (object as Manifest & { spec: CrdSpec }).spec);
  }
}

async function discover(client: Client, apiVersion: string, kind: string): Promise<Kind> {
  const { resources } = await client.request<Discovery>(
    "GET",
    `/${apiVersion === "v1" ? "api" : "apis"}/${apiVersion}`,
  );
  const resource = resources.find((candidate) => candidate.kind === kind && !candidate.name.includes("/"));
  if (!resource) throw new Error(`the API server has no ${kind} in ${apiVersion}`);
  return { apiVersion, kind, plural: resource.name, namespaced: resource.namespaced };
}

async function served(client: Client, { group, names, versions }: CrdSpec): Promise<void> {
  for (const version of versions.filter((candidate) => candidate.served)) {
    await eventually(() => discover(client, `${group}/${version.name}`, names.kind));
  }
}
