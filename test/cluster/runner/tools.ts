import { rm } from "node:fs/promises";
import { join } from "node:path";
import { cacheFolder, findBinary, KUBERNETES } from "../../../libs/sandbox/binaries.js";
import { isolationProblem } from "../../../libs/sandbox/isolation.js";
import { run } from "../../../libs/sandbox/process.js";
import { findTool } from "../../../libs/sandbox/tools.js";

export const CNI_PLUGINS = "/usr/lib/cni";
const PREFIX = join(cacheFolder(), "cluster");
const FETCHED = ["kubelet", "kube-proxy", "kube-controller-manager", "kube-scheduler", "kubectl", "helm", "node"];
const CONDA_PACKAGES = [
  `kubernetes-server=${KUBERNETES}`,
  `kubernetes-client=${KUBERNETES}`,
  "kubernetes-helm",
  "nodejs=24",
];
const DEBIAN_PACKAGES = {
  containerd: "containerd",
  ctr: "containerd",
  runc: "runc",
  buildah: "buildah",
  busybox: "busybox",
  nft: "nftables",
  openssl: "openssl",
};

const fetched = (name: string) => findTool(name, join(PREFIX, "bin"));

export const findClusterTool = (name: string): string | undefined => fetched(name) ?? findBinary(name);

export function tool(name: string): string {
  const path = findClusterTool(name);
  if (!path) throw new Error(`${name} is not installed`);
  return path;
}

/** Why this machine cannot run kubelets, if it cannot. */
export function clusterProblem(): string | undefined {
  if (process.geteuid?.() !== 0) return "real kubelets need root";
  const missing = new Set(Object.entries(DEBIAN_PACKAGES).flatMap(([name, from]) => (findTool(name) ? [] : from)));
  if (!findTool("ptp", CNI_PLUGINS)) missing.add("containernetworking-plugins");
  if (!FETCHED.every(fetched) && !findTool("micromamba")) missing.add("micromamba");
  return missing.size > 0 ? `please install ${[...missing].join(", ")}` : isolationProblem();
}

export async function fetchTools(): Promise<void> {
  if (FETCHED.every(fetched)) return;
  console.error(`Fetching ${CONDA_PACKAGES.join(", ")} into ${PREFIX}; this happens once.`);
  await rm(PREFIX, { recursive: true, force: true });
  await run(["micromamba", "create", "-qy", "-p", PREFIX, "-c", "conda-forge", ...CONDA_PACKAGES]);
}
