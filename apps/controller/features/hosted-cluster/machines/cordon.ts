import type { Node } from "#kube/kinds";
import { annotationOf } from "./roster.js";

/** Written together with berth's cordon. Whoever removes it takes the cordon over. */
export const CORDONED = "berth.dev/cordoned";
/** The name under which berth cordons. */
export const CORDON_MANAGER = "berth-drainer";

/**
 * Takes a Node as the API server gives it. The annotation outlives a cordon that someone lifts and sets again, which
 * only the server's record of who wrote the field shows.
 */
export const hasOwnCordon = (node: Node): boolean =>
  annotationOf(node, CORDONED) !== undefined &&
  !node.metadata.managedFields?.some(
    ({ manager, fieldsV1 }) => manager !== CORDON_MANAGER && fieldsV1?.["f:spec"]?.["f:unschedulable"],
  );
