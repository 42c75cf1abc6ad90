import { CONTROLLER, confined, labelsOf, probes } from "#deploy/pods";
import { each, type Hole } from "./template.js";
import type { ChartValues } from "./values.js";

type OrHoles<T> = { [Key in keyof T]: T[Key] | Hole };
export type ControllerSettings = OrHoles<
  ChartValues["controller"] & Pick<ChartValues, "imagePullPolicy" | "imagePullSecrets">
>;

const PORT = 9470;
const NONROOT = 65532;

export function controller(
  { namespace, name = CONTROLLER, component = "controller" }: { namespace?: string; name?: string; component?: string },
  args: string[],
  settings: ControllerSettings,
  containerName = "controller",
): unknown[] {
  const labels = labelsOf(component);
  const metadata = { name, namespace, labels };
  const selector = { matchLabels: labels };
  const container = {
    name: containerName,
    image: settings.image,
    imagePullPolicy: settings.imagePullPolicy,
    args: [`--http-address=:${PORT}`, ...args, ...each(settings.extraArgs)],
    env: settings.env,
    ports: [{ name: "http", containerPort: PORT }],
    ...probes,
    resources: settings.resources,
    volumeMounts: settings.volumeMounts,
    securityContext: { runAsNonRoot: true, runAsUser: NONROOT, runAsGroup: NONROOT, ...confined() },
  };
  const pod = {
    serviceAccountName: name,
    enableServiceLinks: false,
    priorityClassName: settings.priorityClassName,
    nodeSelector: settings.nodeSelector,
    tolerations: settings.tolerations,
    imagePullSecrets: settings.imagePullSecrets,
    topologySpreadConstraints: [
      {
        maxSkew: 1,
        topologyKey: "kubernetes.io/hostname",
        whenUnsatisfiable: "ScheduleAnyway",
        labelSelector: selector,
      },
    ],
    containers: [container],
    volumes: settings.volumes,
  };
  return [
    {
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata,
      spec: { replicas: settings.replicas, selector, template: { metadata: { labels }, spec: pod } },
    },
    {
      apiVersion: "policy/v1",
      kind: "PodDisruptionBudget",
      metadata,
      spec: { maxUnavailable: 1, unhealthyPodEvictionPolicy: "AlwaysAllow", selector },
    },
  ];
}
