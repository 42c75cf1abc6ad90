import type { ClusterStatus } from "#fleet/kinds";
import type { Node } from "#kube/kinds";

export const OPENSHIFT_GROUP = "project.openshift.io";
const DEDICATED_GROUP = "managed.openshift.io";
const AKS_LABEL = "kubernetes.azure.com/cluster";

const BY_VERSION = [
  { kubeVendor: "IKS", cloudVendor: "IBM" },
  { kubeVendor: "EKS", cloudVendor: "Amazon" },
  { kubeVendor: "GKE", cloudVendor: "Google" },
  { kubeVendor: "ICP" },
];

const BY_SCHEME = new Map([
  ["aws", "Amazon"],
  ["azure", "Azure"],
  ["gce", "Google"],
  ["ibm", "IBM"],
  ["ibmpowervs", "IBM"],
  ["ibmvpc", "IBM"],
  ["openstack", "OpenStack"],
  ["vsphere", "VSphere"],
]);

/** That of most nodes with a provider ID. A tie goes by the alphabet, so that the order of nodes decides nothing. */
function cloudOf(nodes: Node[]): string {
  const votes = new Map<string, number>();
  for (const { spec } of nodes) {
    if (!spec?.providerID) continue;
    const cloud = BY_SCHEME.get(spec.providerID.replace(/:.*/s, "").toLowerCase()) ?? "Other";
    votes.set(cloud, (votes.get(cloud) ?? 0) + 1);
  }
  return [...votes].sort(([a, forA], [b, forB]) => forB - forA || (a < b ? -1 : 1))[0]?.[0] ?? "Other";
}

export function vendorsOf(version: string, groups: string[], nodes: Node[]): ClusterStatus {
  const cloudVendor = cloudOf(nodes);
  const managed = BY_VERSION.find(({ kubeVendor }) => version.toUpperCase().includes(kubeVendor));
  if (managed) return { cloudVendor, ...managed };
  if (groups.includes(OPENSHIFT_GROUP))
    return { cloudVendor, kubeVendor: groups.includes(DEDICATED_GROUP) ? "OpenShiftDedicated" : "OpenShift" };
  const isAks = cloudVendor === "Azure" && nodes.some(({ metadata }) => metadata.labels?.[AKS_LABEL]);
  return { cloudVendor, kubeVendor: isAks ? "AKS" : "Other" };
}
