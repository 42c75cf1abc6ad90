import type { Verdict } from "#kube/conditions";
import type { Node } from "#kube/kinds";
import type { IdIndex } from "./id-index.js";
import { FORM, isWellFormed } from "./template.js";
import { lowerCaseUuids, placeholderUuidIn } from "./uuid.js";

const AWAITS_CLOUD = "node.cloudprovider.kubernetes.io/uninitialized";

/** A verdict names no node of a larger group, so that one more clone does not change the verdict on all the others. */
export const MOST_NAMED = 3;

export interface Rivals {
  /** The IDs in Nodes' specs. */
  held: IdIndex;
  /** The IDs proposed for Nodes. */
  proposed: IdIndex;
}

export const refusal = (reason: string, message: string): Verdict => ({ ok: false, reason, message });

/** Why this ID need not or must not be written to this Node. Undefined if it may be. */
export function reasonNotToSet(providerID: string, node: Node, { held, proposed }: Rivals): Verdict | undefined {
  const existing = node.spec?.providerID;
  if (existing) return compare(providerID, existing);
  if (!isWellFormed(providerID))
    return refusal("Malformed", `${JSON.stringify(providerID)} is not ${FORM}. Correct it at its source.`);
  const placeholder = placeholderUuidIn(providerID);
  if (placeholder)
    return refusal(
      "Placeholder",
      `${providerID} has the placeholder UUID ${placeholder}, which many machines share. Build the ID from another value.`,
    );
  if (node.spec?.taints?.some(({ key }) => key === AWAITS_CLOUD))
    return refusal(
      "AwaitsCloudController",
      `The Node has the taint ${AWAITS_CLOUD}, so its ID is a cloud controller's to set. If there is none, ` +
        "drop the kubelet's --cloud-provider=external and remove the taint.",
    );
  const holders = others(held.nodesWith(providerID), node);
  if (holders)
    return refusal(
      "Duplicate",
      `${providerID} already belongs to ${holders}. Delete a Node whose machine is gone, or give this one its own ID.`,
    );
  const clones = others(proposed.nodesWith(providerID), node);
  if (clones)
    return refusal(
      "Duplicate",
      `${providerID} is also reported for ${clones}. Give each clone its own identity, or build the ID from {nodeName}.`,
    );
  return undefined;
}

function compare(providerID: string, existing: string): Verdict {
  if (lowerCaseUuids(existing) === lowerCaseUuids(providerID))
    return { ok: true, reason: "Matches", message: `The Node already has ${existing}.` };
  return refusal(
    "Mismatch",
    `The Node has ${existing}, but ${providerID} is reported for it. A provider ID cannot be changed: ` +
      "correct the report, or drain and delete the Node and have it register again.",
  );
}

function others(group: ReadonlySet<string>, { metadata }: Node): string | undefined {
  if (group.size > MOST_NAMED) return "several other nodes";
  const names = [...group].filter((name) => name !== metadata.name).sort();
  return names.length > 0 ? names.join(" and ") : undefined;
}
