import { type Document, type DocumentOptions, isMap, parseDocument, type SchemaOptions } from "yaml";
import { Blocked } from "./blocked.js";

/** A user's YAML mapping, which may be empty. It may come from a Secret, so an error gives only a line number. */
export function parseMapping(text: string, field: string, options: DocumentOptions & SchemaOptions): Document {
  const document: Document = parseDocument(text.replace(/^\ufeff/, "").replaceAll("\r\n", "\n"), options);
  const [error] = document.errors;
  if (error) throw new Blocked(`${field} is not valid YAML: ${error.code} in line ${error.linePos?.[0].line}.`);
  if (!safely(field, () => document.toJS())) document.contents = document.createNode({});
  if (!isMap(document.contents))
    throw new Blocked(`${field} must be a YAML mapping. Put a script in spec.files, and run it from a command.`);
  return document;
}

/** The library's error would name the alias. */
export function safely<T>(field: string, resolveAliases: () => T): T {
  try {
    return resolveAliases();
  } catch {
    throw new Blocked(`${field} has a YAML alias that cannot be resolved. Write its value out.`);
  }
}
