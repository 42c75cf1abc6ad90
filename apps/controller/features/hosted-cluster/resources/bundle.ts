import { parseAllDocuments, type ScalarTag } from "yaml";
import * as z from "zod";
import { Secret } from "#kube/kinds";
import { toBase64 } from "#kube/secret-data";
import type { Manifest } from "../keeper/wanted.js";

const scalar = (type: string, test: RegExp, resolve: (text: string) => unknown): ScalarTag => ({
  tag: `tag:yaml.org,2002:${type}`,
  default: true,
  test,
  resolve,
});

/** Where kubectl follows YAML 1.1. The library's own 1.1 would also make numbers and dates of ".", "e1" and "1:30". */
const KUBECTL_TAGS = [
  scalar("int", /^0[0-7]+$/, (text) => Number.parseInt(text, 8)),
  scalar("bool", /^([Yy]|[Yy]es|YES|[Oo]n|ON)$/, () => true),
  scalar("bool", /^([Nn]|[Nn]o|NO|[Oo]ff|OFF)$/, () => false),
];

const texts = z.record(z.string(), z.string()).nullish();
const Shape = z.looseObject({
  apiVersion: z.string().regex(/^([a-z0-9][-a-z0-9.]*\/)?[a-z0-9]+$/),
  kind: z.string().min(1),
  // The rest of metadata is the server's, or describes the cluster that the object was exported from.
  metadata: z.object({
    name: z.string().regex(/^(?!\.\.?$)[^/%]{1,253}$/),
    namespace: z
      .string()
      .regex(/^([a-z0-9][-a-z0-9]{0,62})?$/)
      .nullish(),
    labels: texts,
    annotations: texts,
    finalizers: z.array(z.string()).nullish(),
  }),
});
const List = z.object({ kind: z.string().endsWith("List"), items: z.array(z.unknown()).nullable() });
const SecretShape = z.object({ data: texts, stringData: texts });

function checked<T>(shape: z.ZodType<T>, value: unknown, where: string): T {
  const { data, error } = shape.safeParse(value);
  if (!error) return data;
  const field = error.issues[0]?.path.join(".");
  throw new Error(field ? `${where}: ${field} is missing or not a valid text` : `${where} is not a Kubernetes object`);
}

function objectsIn(value: unknown, where: string): Manifest[] {
  const list = List.safeParse(value).data;
  if (list) return (list.items ?? []).flatMap((item, index) => objectsIn(item, `${where}, item ${index + 1}`));
  const { status: _, ...object } = checked(Shape, value, where);
  const metadata = Object.fromEntries(Object.entries(object.metadata).filter(([, field]) => field));
  if (object.kind === Secret.kind && object.apiVersion === Secret.apiVersion) checked(SecretShape, object, where);
  return [{ ...object, metadata } as unknown as Manifest];
}

/** The objects in a file of YAML or JSON. It may hold Secrets, so an error gives a place and never a value. */
export function parseBundle(text: string): Manifest[] {
  // A failed export leaves such a file, and must not prune what it used to hold.
  if (!text.trim()) throw new Error("it is empty; remove it, or write a comment in it");
  const documents = parseAllDocuments(text.replace(/\r\n?/g, "\n").replace(/^\ufeff/gm, ""), {
    merge: true,
    resolveKnownTags: false,
    logLevel: "error",
    customTags: (tags) => [...KUBECTL_TAGS, ...tags],
  });
  return documents.flatMap((document, index) => {
    const [error] = document.errors;
    if (error) throw new Error(`line ${error.linePos?.[0].line} is not valid YAML (${error.code})`);
    const where = `document ${index + 1}`;
    let value: unknown;
    try {
      // Through JSON, which refuses an alias that contains itself.
      value = JSON.parse(JSON.stringify(document.toJS()));
    } catch {
      throw new Error(`${where} has a YAML alias that cannot be resolved; write its value out`);
    }
    return value === null ? [] : objectsIn(value, where);
  });
}

function mapTexts(value: unknown, change: (text: string) => string): unknown {
  if (typeof value === "string") return change(value);
  if (Array.isArray(value)) return value.map((item) => mapTexts(item, change));
  if (typeof value !== "object" || !value) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mapTexts(item, change)]));
}

/** Fills in each `${image:NAME}`. That is done after parsing, so that no image's name can become YAML. */
export function render(object: Manifest, image: (component: string) => string): Manifest {
  const fill = (text: string) => text.replace(/\$\{image: *([-.\w]+) *\}/g, (_, name: string) => image(name));
  const filled = mapTexts(object, fill) as Manifest;
  if (filled.kind !== Secret.kind || filled.apiVersion !== Secret.apiVersion || !filled.stringData) return filled;
  // The server does not track who owns what arrives as stringData, so drift in it would go unseen.
  const { stringData, data, ...secret } = filled;
  const encoded = mapTexts(stringData, toBase64);
  return { ...secret, data: { ...(data as object), ...(encoded as object) } };
}
