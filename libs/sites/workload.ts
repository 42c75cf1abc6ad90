import type { z } from "zod";
import { GROUP, VERSION } from "#api/kinds";
import type { siteWorkload } from "#api/schemas/siteworkload";
import type { Kind, KubeObject } from "#kube/object";

export type SiteWorkload = KubeObject & z.infer<typeof siteWorkload>;
export const SiteWorkload: Kind<SiteWorkload> = {
  apiVersion: `${GROUP}/${VERSION}`,
  kind: "SiteWorkload",
  plural: "siteworkloads",
  namespaced: true,
};
