import { isUtf8 } from "node:buffer";
import { type Document, isSeq, type Node, visit, YAMLMap } from "yaml";
import { Blocked } from "./blocked.js";
import { assertDistinct, type File, type Plan } from "./plan.js";
import { command, script } from "./shell.js";
import { parseMapping, safely } from "./user-yaml.js";

const FIELD = "spec.provisioner.customUserDataRef";
/** JSON leaves these bare, but cloud-init's YAML reader refuses them or takes them for line breaks. */
const UNPRINTABLE = /[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g;

function entryOf({ path, mode, content }: File): object {
  const bytes = Buffer.from(content);
  const body = isUtf8(bytes) ? { content: bytes.toString() } : { encoding: "b64", content: bytes.toString("base64") };
  return { path, permissions: `0${mode.toString(8).padStart(3, "0")}`, ...body };
}

function listAt(custom: Record<string, unknown>, key: string): unknown[] {
  const list = custom[key] || [];
  if (!Array.isArray(list)) throw new Blocked(`${key} in ${FIELD} must be a list.`);
  return list;
}

function stepOf(entry: unknown, index: number): string {
  if (typeof entry === "string") return entry;
  if (Array.isArray(entry) && entry.every((word) => typeof word === "string")) return command(...entry);
  throw new Blocked(`runcmd[${index}] in ${FIELD} must be text or a list of words. Quote it if it has a colon.`);
}

function quoted(document: Document, value: unknown): Node {
  const node = document.createNode(value, { aliasDuplicateObjects: false });
  visit(node, {
    Scalar(position, scalar) {
      if (position !== "key") scalar.type = "QUOTE_DOUBLE";
    },
  });
  return node;
}

/** One document with no Jinja header. The user's `write_files` come before berth's, and their `runcmd` after. */
export function cloudConfig({ files, steps }: Plan, customText = ""): string {
  if (/^\s*##\s*template:\s*jinja/i.test(customText))
    throw new Blocked(`${FIELD} is a Jinja template, which is not evaluated. Use "cloud-init query" in a command.`);
  // With this schema every scalar keeps its spelling, so that 0644 and "no" mean to cloud-init what they did.
  const document = parseMapping(customText, FIELD, { schema: "failsafe", merge: true, logLevel: "error" });
  const custom = document.toJS() as Record<string, unknown>;

  const customPaths = listAt(custom, "write_files").map((entry) => (entry as { path?: unknown } | null)?.path);
  const paths = files.map(({ path }) => path);
  assertDistinct([...paths, ...paths.filter((path) => customPaths.includes(path))]);
  const written = document.get("write_files");
  const entries = files.map(entryOf);
  if (isSeq(written)) written.items.push(...entries.map((entry) => quoted(document, entry)));
  else if (customPaths.length > 0) throw new Blocked(`write_files in ${FIELD} must be written out, not an alias.`);
  else if (entries.length > 0) {
    document.delete("write_files");
    document.set("write_files", quoted(document, entries));
  }
  document.delete("runcmd");
  document.set("runcmd", quoted(document, [script([...steps, ...listAt(custom, "runcmd").map(stepOf)])]));

  if (document.contents instanceof YAMLMap) document.contents.flow = false;
  const text = safely(FIELD, () => document.toString({ lineWidth: 0, doubleQuotedAsJSON: true }));
  return `#cloud-config\n${text.replace(UNPRINTABLE, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`)}`;
}
