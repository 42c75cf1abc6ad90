import { DaemonSet, type Workload } from "#kube/apps";
import { BUDGET_ANNOTATION, MODE_ANNOTATION } from "#rollout/daemonset";
import { AGENT, confined, fromField, labelsOf, probes } from "./pods.js";
import type { AgentSettings } from "./settings.js";

const HOST_ROOT = "/host";
const STATE_DIR = "/var/lib/berth";

/** What an agent needs to install static pods. */
export function staticPodAccess({ staticPodPath }: AgentSettings) {
  const [name, mountPath] = ["static-pods", `${HOST_ROOT}/static-pods`];
  return {
    env: [{ name: "BERTH_STATIC_POD_DIR", value: mountPath }],
    volumeMounts: [{ name, mountPath }],
    // A node without the folder must still get its agent.
    volumes: [{ name, hostPath: { path: staticPodPath, type: "DirectoryOrCreate" } }],
  };
}

function updatesOf({ rollout, maxUnavailable }: AgentSettings) {
  if (rollout === "RollingUpdate") return { updateStrategy: { type: rollout, rollingUpdate: { maxUnavailable } } };
  const annotations = { [MODE_ANNOTATION]: rollout, [BUDGET_ANNOTATION]: String(maxUnavailable) };
  return { updateStrategy: { type: "OnDelete" }, annotations };
}

/** The agents' DaemonSet: what the controller keeps, and what deploy/manifests holds. */
export function agentDaemonSet(
  where: { namespace: string; image: string; serviceAccountName: string },
  settings: AgentSettings,
): Workload {
  const labels = labelsOf("agent");
  const staticPods = settings.staticPods ? staticPodAccess(settings) : undefined;
  const { updateStrategy, annotations } = updatesOf(settings);
  // Single files: their folders also hold secrets.
  const hostFiles = [
    { name: "machine-id", path: "/etc/machine-id", type: "FileOrCreate" },
    ...(settings.cloudInitData
      ? [{ name: "cloud-init", path: "/run/cloud-init/instance-data.json", type: "File" }]
      : []),
  ];
  const container = {
    name: "agent",
    image: where.image,
    imagePullPolicy: settings.imagePullPolicy,
    args: settings.extraArgs,
    // Variables and not flags, so that `kubectl exec ... berth-agent --dry-run` has them too.
    env: [
      fromField("BERTH_NODE_NAME", "spec.nodeName"),
      fromField("HOST_IP", "status.hostIP"),
      { name: "BERTH_HTTP_ADDRESS", value: `[$(HOST_IP)]:${settings.port}` },
      { name: "BERTH_HOST_ROOT", value: HOST_ROOT },
      // The kubelet would expand $(NAME).
      ...(settings.providerIdTemplate
        ? [{ name: "BERTH_PROVIDER_ID_TEMPLATE", value: settings.providerIdTemplate.split("$").join("$$") }]
        : []),
      ...(staticPods?.env ?? []),
      ...settings.env,
    ],
    ports: [{ name: "http", containerPort: settings.port, protocol: "TCP" }],
    ...probes,
    resources: settings.resources,
    // A container that is not root gets no effective capabilities.
    securityContext: { runAsUser: 0, ...confined(["NET_ADMIN", "NET_RAW"]) },
    volumeMounts: [
      { name: "state", mountPath: STATE_DIR },
      ...hostFiles.map(({ name, path }) => ({ name, mountPath: HOST_ROOT + path, readOnly: true })),
      ...(staticPods?.volumeMounts ?? []),
    ],
  };
  return {
    apiVersion: DaemonSet.apiVersion,
    kind: DaemonSet.kind,
    metadata: { name: AGENT, namespace: where.namespace, labels, annotations },
    spec: {
      selector: { matchLabels: labels },
      // Time for a new agent to be made a speaker again before the next one stops.
      minReadySeconds: 2,
      updateStrategy,
      template: {
        metadata: { labels },
        spec: {
          serviceAccountName: where.serviceAccountName,
          hostNetwork: true,
          enableServiceLinks: false,
          priorityClassName: settings.priorityClassName,
          nodeSelector: settings.nodeSelector,
          tolerations: settings.tolerations,
          imagePullSecrets: settings.imagePullSecrets,
          terminationGracePeriodSeconds: 15,
          containers: [container],
          volumes: [
            { name: "state", hostPath: { path: STATE_DIR, type: "DirectoryOrCreate" } },
            ...hostFiles.map(({ name, ...hostPath }) => ({ name, hostPath })),
            ...(staticPods?.volumes ?? []),
          ],
        },
      },
    },
  };
}
