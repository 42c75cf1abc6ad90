import type { z } from "zod";
import { GROUP, VERSION } from "#api/kinds";
import type { staticPodOrder, staticPodReport, staticPodSet } from "#api/schemas/staticpodset";
import type { Kind, KubeObject } from "#kube/object";

export type StaticPodSet = KubeObject & Omit<z.infer<typeof staticPodSet>, "metadata">;
export const StaticPodSet: Kind<StaticPodSet> = {
  apiVersion: `${GROUP}/${VERSION}`,
  kind: "StaticPodSet",
  plural: "staticpodsets",
  namespaced: false,
};

export type Order = z.infer<typeof staticPodOrder>;
export type Report = z.infer<typeof staticPodReport>;

export const ROLLED_OUT = "RolledOut";
/** On a static pod: its set. It is also how the agent knows a manifest as berth's. */
export const SET_LABEL = "berth.dev/static-pod-set";
export const ATTEMPT_ANNOTATION = "berth.dev/attempt";

export const attemptOf = (revision: string, retry = 0): string => (retry > 0 ? `${revision}.${retry}` : revision);
export const revisionIn = (attempt: string | undefined): string | undefined => attempt?.split(".")[0];
export const isOnTrial = (report: Report | undefined): boolean =>
  report?.state === "Trying" || report?.state === "Overdue";
