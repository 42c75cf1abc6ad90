import type { V1LabelSelector } from "@kubernetes/client-node";
import { matches } from "#kube/selector";
import { SITE_LABEL, type Site } from "#sites/kinds";

export const selects = (selector: V1LabelSelector, { metadata }: Site): boolean =>
  matches(selector, { ...metadata.labels, [SITE_LABEL]: metadata.name });
