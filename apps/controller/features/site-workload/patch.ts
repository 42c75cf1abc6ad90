import { applyPatch, type Operation, Pointer } from "rfc6902";

export interface Patch {
  op: Operation["op"];
  path: string;
  from?: string;
  value?: unknown;
}

const OPEN_PATH = /^\/(spec\/(?!selector(\/|$))|metadata\/(labels|annotations)(\/|$))/;
const RESERVED = new Set(["__proto__", "constructor", "prototype"]);
/** A copy can double the document, so a few dozen would fill any memory. */
const MAX_COPIED = 65_536;

/** Applies tenants' JSON patches to one document, in place. */
export class Patcher {
  private copied = 0;

  constructor(private readonly document: object) {}

  apply(patch: Patch): void {
    const { op, path, from } = patch;
    const takes = op === "move" || op === "copy";
    if (takes) {
      if (from === undefined) throw new Error(`${op} needs from`);
      const source = this.find(from, "existing");
      if (op === "copy") this.copied += JSON.stringify(source).length;
      if (this.copied > MAX_COPIED) throw new Error(`the patches copy more than ${MAX_COPIED} characters`);
    } else if (op !== "remove" && patch.value === undefined) throw new Error(`${op} needs a value`);
    this.find(path, takes || op === "add" ? "new" : "existing");
    const [error] = applyPatch(this.document, [patch as Operation]);
    if (error) throw new Error(`${op} failed at ${JSON.stringify(path)}`);
  }

  /** The library would follow a path into what objects inherit, or set a list's length. */
  private find(path: string, last: "new" | "existing"): unknown {
    const quoted = JSON.stringify(path);
    if (!OPEN_PATH.test(path))
      throw new Error(`${quoted} is not below /spec (but for its selector), /metadata/labels or /metadata/annotations`);
    const tokens = Pointer.fromJSON(path).tokens.slice(1);
    return tokens.reduce<unknown>((parent, token, n) => {
      const mayBeNew = last === "new" && n === tokens.length - 1;
      const fits = Array.isArray(parent) ? /^(0|[1-9]\d*|-)$/.test(token) : !RESERVED.has(token);
      if (typeof parent !== "object" || !parent || !fits || !(mayBeNew || Object.hasOwn(parent, token)))
        throw new Error(`${quoted} leads nowhere: there is no ${JSON.stringify(token)}`);
      return (parent as Record<string, unknown>)[token];
    }, this.document);
  }
}
