import { expect } from "vitest";
import type { CustomResourceDefinition } from "#kube/kinds";

interface Schema {
  description?: string;
  properties?: Record<string, Schema>;
  items?: Schema;
  additionalProperties?: Schema;
  "x-kubernetes-validations"?: { message: string }[];
}

/** Checks that each field of a CRD has a description, and that each of its rules gave one of these refusals. */
export function expectCovered({ metadata, spec }: CustomResourceDefinition, refusals: string[]): void {
  const walk = (schema: Schema, path: string) => {
    for (const { message } of schema["x-kubernetes-validations"] ?? [])
      expect.soft(refusals.join(), path).toContain(message);
    for (const [name, field] of Object.entries(schema.properties ?? {})) {
      // Kubernetes describes an object's own metadata.
      if (name === "metadata" && path === metadata.name) continue;
      expect.soft(field.description, `${path}.${name}`).toMatch(/\.$/);
      walk(field, `${path}.${name}`);
    }
    for (const inner of [schema.items, schema.additionalProperties]) if (inner) walk(inner, path);
  };
  const { versions } = spec as { versions: [{ schema: { openAPIV3Schema: Schema } }] };
  walk(versions[0].schema.openAPIV3Schema, metadata.name);
}

/** These have their table of refusals in test/e2e/bootstrap. */
export const isBootstrapCrd = ({ metadata }: CustomResourceDefinition): boolean => metadata.name.startsWith("k0s");
