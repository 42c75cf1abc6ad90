import type { z } from "zod";
import { crds } from "#api/crds";
import { code, page, table } from "./markdown.js";

type Schema = z.core.JSONSchema.JSONSchema;

const LIMITS = {
  minimum: "at least",
  maximum: "at most",
  maxLength: "longest:",
  minItems: "fewest items:",
  maxItems: "most items:",
} as const;

function typeOf(schema: Schema): string {
  if (schema.enum) return schema.enum.map((value) => code(String(value))).join(", ");
  if (schema.items) return `list of ${typeOf(schema.items as Schema)}`;
  if (!schema.properties && typeof schema.additionalProperties === "object")
    return `map of ${typeOf(schema.additionalProperties)}`;
  return String(schema.type ?? "any");
}

function rulesOf(schema: Schema, required: boolean): string {
  const limits = Object.entries(LIMITS).map(([key, words]) => key in schema && `${words} ${Number(schema[key])}`);
  const preset = "default" in schema && `default ${code(JSON.stringify(schema.default))}`;
  return [required && "required", preset, ...limits].filter(Boolean).join(", ");
}

function rowsBelow(schema: Schema, path: string): string[][] {
  if (schema.items) return rowsBelow(schema.items as Schema, `${path}[]`);
  if (typeof schema.additionalProperties === "object" && !schema.properties)
    return rowsBelow(schema.additionalProperties, `${path}.*`);
  return Object.entries((schema.properties ?? {}) as Record<string, Schema>).flatMap(([name, field]) => {
    const full = path ? `${path}.${name}` : name;
    // A CRD may not describe its own metadata.
    if (full === "metadata") return rowsBelow(field, full);
    const required = schema.required?.includes(name) ?? false;
    return [[code(full), typeOf(field), rulesOf(field, required), field.description ?? ""], ...rowsBelow(field, full)];
  });
}

export function fieldsPage(): string {
  const sections = crds().flatMap(({ spec }) => {
    const { group, scope, names, versions } = spec as {
      group: string;
      scope: string;
      names: { kind: string; shortNames: string[] };
      versions: [{ name: string; schema: { openAPIV3Schema: Schema } }];
    };
    const [{ name, schema }] = versions;
    const root = schema.openAPIV3Schema;
    return [
      `## ${names.kind}`,
      `${root.description ?? ""} API: ${code(`${group}/${name}`)}. Scope: ${scope}. Short name: ${names.shortNames.map(code).join(", ")}.`.trim(),
      table(["Field", "Type", "Rules", "Meaning"], rowsBelow(root, "")),
    ];
  });
  return page("Fields", "A required field is needed only where its parent is given.", ...sections);
}
