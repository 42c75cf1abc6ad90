import { someOf, type Verdict } from "#kube/conditions";
import type { Site } from "#sites/kinds";

/** The fields that another controller acts on. One that is off cannot say so itself. */
const CONTROLLER_OF = [
  ["gateway", "gateway"],
  ["holdFor", "pod-hold"],
  ["servicePool", "service-address"],
] as const;

/** A Site's Synced condition. `refusals` are the API server's reasons for not changing its members. */
export function syncedOf({ spec }: Site, refusals: string[], runs: (controller: string) => boolean): Verdict {
  if (refusals.length > 0) {
    const message = `Correct spec.labels, annotations or taints. ${someOf(refusals, " ", 1)}`;
    return { ok: false, reason: "NodeRefused", message };
  }
  const idle = CONTROLLER_OF.filter(([field, controller]) => spec?.[field] && !runs(controller));
  if (idle.length > 0) {
    const fields = idle.map(([field]) => `spec.${field}`).join(", ");
    const values = idle.map(([, controller]) => `controllers.${controller}=true`).join(",");
    const message = `Nothing acts on ${fields}. Give the chart --set ${values}, or change --controllers to match.`;
    return { ok: false, reason: "ControllerOff", message };
  }
  return { ok: true, reason: "Synced", message: "The members are kept in step." };
}
