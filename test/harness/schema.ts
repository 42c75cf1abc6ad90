import { expect } from "vitest";

/** Checks that each field of a CRD has a description, and that each of its rules gave one of these refusals. */
export function expectCovered({ spec }, refusals: string[]): void {
  const walk = (schema, path) => {
    for (const { message } of schema["x-kubernetes-validations"] ?? [])
      expect.soft(refusals.join(), path).toContain(message);
    for (const [name, field] of Object.entries<{ description?: string }>(schema.properties ?? {})) {
      expect.soft(field.description, `${path}.${name}`).toMatch(/\.$/);
      walk(field, `${path}.${name}`);
    }
    for (const inner of [schema.items, schema.additionalProperties]) if (inner) walk(inner, path);
  };
  walk(spec.versions[0].schema.openAPIV3Schema, spec.names.kind);
}

/** These have their table of refusals in test/e2e/bootstrap. */
export const isBootstrapCrd = ({ metadata }): boolean => metadata.name.startsWith("k0s");
