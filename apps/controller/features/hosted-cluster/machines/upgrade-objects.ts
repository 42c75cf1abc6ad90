// What an upgrade puts in the guest cluster.
import { promisify } from "node:util";
import { gzip } from "node:zlib";
import type { V1PodSpec } from "@kubernetes/client-node";
import { digest, shorten } from "#api/names";
import { Secret } from "#kube/kinds";
import type { KubeObject, Ref } from "#kube/object";
import { Pod } from "#kube/pods";
import { trimForRollout } from "#rollout/pods";
import type { Watch } from "#runtime/feature";

/** On each of these objects, with the name of their namespace. */
export const UPGRADE_LABEL = "berth.dev/upgrade";
/** On a pod: the version that it installs. */
export const POD_VERSION = "berth.dev/configVersion";
/** The key of the image in the release's ConfigMap. */
export const UPGRADE_IMAGE = "node-upgrader";

export const UpgradePods: Watch<Pod> = {
  ...Pod,
  labelSelector: UPGRADE_LABEL,
  trim(pod) {
    const { metadata, ...rest } = trimForRollout(pod);
    return { ...rest, metadata: { ...metadata, creationTimestamp: pod.metadata.creationTimestamp } };
  },
};

export const Payloads: Watch<Secret> = {
  ...Secret,
  labelSelector: UPGRADE_LABEL,
  trim: ({ metadata: { name, namespace, uid, resourceVersion, labels } }) => ({
    metadata: { name, namespace, uid, resourceVersion, labels },
  }),
};

export const isOfUpgrade = ({ metadata }: KubeObject): boolean =>
  metadata.labels?.[UPGRADE_LABEL] === (metadata.namespace ?? metadata.name);

export function namespaceOf(set: string): string {
  const label = set.includes(".") ? `${set.replaceAll(".", "-")}-${digest(set)}` : set;
  return `${shorten(label, 55)}-upgrade`;
}

/** One for each version, so that no pod is ever shown another version's payload. */
export const payloadRef = (set: string, version: string): Ref => ({
  namespace: namespaceOf(set),
  name: `config-${version}`,
});

/** One name for each node, so that two never run there together. */
export const podRef = (set: string, node: string): Ref => ({
  namespace: namespaceOf(set),
  name: shorten(`upgrade-${node}`, 253),
});

export function upgradeNamespace(set: string): KubeObject {
  const name = namespaceOf(set);
  return { metadata: { name, labels: { [UPGRADE_LABEL]: name, "pod-security.kubernetes.io/enforce": "privileged" } } };
}

/** `payload` is in base64, as a Secret holds it. */
export async function payloadSecret(set: string, version: string, payload: string) {
  const config = await promisify(gzip)(Buffer.from(payload, "base64"));
  return {
    metadata: { ...payloadRef(set, version), labels: { [UPGRADE_LABEL]: namespaceOf(set) } },
    immutable: true,
    data: { config: config.toString("base64"), hash: btoa(version) },
  };
}

export function upgradePod(set: string, node: string, version: string, image: string): Pod {
  const spec: V1PodSpec = {
    nodeName: node,
    hostNetwork: true,
    hostPID: true,
    dnsPolicy: "Default",
    restartPolicy: "OnFailure",
    priorityClassName: "system-node-critical",
    tolerations: [{ operator: "Exists" }],
    // It uses the kubelet's credentials, which can change no other Node.
    automountServiceAccountToken: false,
    containers: [
      {
        name: "upgrade",
        image,
        env: [
          { name: "NODE_NAME", value: node },
          { name: "CONFIG_VERSION", value: version },
        ],
        securityContext: { privileged: true, runAsUser: 0 },
        volumeMounts: [
          { name: "rootfs", mountPath: "/rootfs", mountPropagation: "HostToContainer" },
          { name: "config", mountPath: "/etc/berth-upgrade", readOnly: true },
        ],
      },
    ],
    volumes: [
      { name: "rootfs", hostPath: { path: "/" } },
      { name: "config", secret: { secretName: payloadRef(set, version).name, defaultMode: 0o400 } },
    ],
  };
  const labels = { [UPGRADE_LABEL]: namespaceOf(set) };
  return { metadata: { ...podRef(set, node), labels, annotations: { [POD_VERSION]: version } }, spec };
}
