import { lowerCaseUuids } from "./uuid.js";

const NOBODY: ReadonlySet<string> = new Set();

/** Which nodes go with each provider ID. The case of a UUID does not count. */
export class IdIndex {
  private readonly nodes = new Map<string, Set<string>>();
  private readonly keys = new Map<string, string>();

  /** Gives the node this ID in place of its last, or none. */
  set(node: string, providerID: string | undefined): void {
    const before = this.keys.get(node) ?? "";
    this.nodes.get(before)?.delete(node);
    if (this.nodes.get(before)?.size === 0) this.nodes.delete(before);
    this.keys.delete(node);
    if (!providerID) return;
    const key = lowerCaseUuids(providerID);
    this.keys.set(node, key);
    this.nodes.set(key, (this.nodes.get(key) ?? new Set<string>()).add(node));
  }

  nodesWith(providerID = ""): ReadonlySet<string> {
    return this.nodes.get(lowerCaseUuids(providerID)) ?? NOBODY;
  }
}
