import { isIP } from "node:net";
import type { z } from "zod";
import { GROUP, VERSION } from "#api/kinds";
import type { site } from "#api/schemas/site";
import type { Node } from "#kube/kinds";
import type { Kind, KubeObject } from "#kube/object";

export const SITE_LABEL = "berth.dev/site";

export type Site = KubeObject & Omit<z.infer<typeof site>, "metadata">;
export const Site: Kind<Site> = { apiVersion: `${GROUP}/${VERSION}`, kind: "Site", plural: "sites", namespaced: false };

export const siteOf = (node: Node | undefined): string | undefined => node?.metadata.labels?.[SITE_LABEL] || undefined;

/** The status of its Ready condition. */
export const readinessOf = (node: Node | undefined): string | undefined =>
  node?.status?.conditions?.find(({ type }) => type === "Ready")?.status;

export const isReady = (node: Node): boolean => readinessOf(node) === "True";

/** A node's InternalIP, else its ExternalIP. */
export function addressOf({ status }: Node): string | undefined {
  const ofType = (wanted: string) =>
    status?.addresses?.find(({ type, address }) => type === wanted && isIP(address))?.address;
  return ofType("InternalIP") ?? ofType("ExternalIP");
}
