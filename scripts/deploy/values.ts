import * as z from "zod";
import { AGENT, CONTROLLER } from "#deploy/pods";
import { agentOwnSettings, objects, podSettings, pullSettings } from "#deploy/settings";
import { VERSION } from "#runtime/version";
import { features } from "../../apps/controller/features/index.js";

const group = <Shape extends z.ZodRawShape>(shape: Shape, description: string) =>
  z
    .strictObject(shape)
    .prefault({} as never)
    .describe(description);
const toggle = (preset: boolean, description: string) => z.boolean().default(preset).describe(description);
// A release generates with the registry that it pushes to.
const registry = process.env.IMAGE_REGISTRY ? `${process.env.IMAGE_REGISTRY}/` : "";
const image = (name: string) =>
  z.string().min(1).default(`${registry}${name}:${VERSION}`).describe("The image, with its registry and tag.");
const labels = z
  .record(z.string(), z.string())
  .default({})
  .describe("Labels by which Prometheus Operator or Grafana selects these objects.");

/** The chart's values. Its defaults also give deploy/manifests. */
export const chartValues = z.strictObject({
  ...pullSettings,
  controllers: group(
    Object.fromEntries(
      features.map(({ name, description, offByDefault, privileged }) => [
        name,
        toggle(!offByDefault && !privileged, `${description}.`),
      ]),
    ),
    "Which controllers run. One that is off gets no permissions.",
  ),
  controller: group(
    {
      image: image(CONTROLLER),
      replicas: z.int().min(1).default(2).describe("One leads, and the others stand by."),
      volumes: objects.default([]).describe("Volumes, such as a Secret with another cluster's kubeconfig."),
      volumeMounts: objects.default([]).describe("Where the controller finds them."),
      ...podSettings({
        resources: { requests: { cpu: "20m", memory: "150Mi" }, limits: { memory: "2Gi" } },
        tolerations: [{ key: "node-role.kubernetes.io/control-plane", operator: "Exists", effect: "NoSchedule" }],
        priorityClassName: "system-cluster-critical",
      }),
    },
    "The controller's Deployment.",
  ),
  agent: group({ image: image(AGENT), ...agentOwnSettings }, "The agents' DaemonSet, which the controller keeps."),
  crds: toggle(true, "Install and upgrade the CRDs. Uninstalling never removes them."),
  protectPools: toggle(true, "Refuse to delete a pool that is in use."),
  monitoring: group(
    {
      podMonitor: toggle(false, "A PodMonitor for both programs."),
      alerts: toggle(false, "A PrometheusRule with berth's alerts."),
      dashboard: toggle(false, "A ConfigMap with the Grafana dashboard."),
      labels,
    },
    "Prometheus Operator and Grafana.",
  ),
  global: z.record(z.string(), z.unknown()).default({}).describe("Set by a parent chart, and not read."),
});

export type ChartValues = z.infer<typeof chartValues>;
