import * as z from "zod";
import { MAX_PROVIDER_ID } from "#api/names";
import { OPTIONAL_TEMPLATE } from "#identity/template";

const anyObject = z.record(z.string(), z.unknown());
export const objects = z.array(anyObject);

/** What can be set on either workload's pods. */
export const podSettings = (defaults: {
  resources: Record<string, unknown>;
  tolerations: Record<string, unknown>[];
  priorityClassName: string;
}) => ({
  extraArgs: z.array(z.string()).default([]).describe("More flags."),
  env: objects.default([]).describe("More environment variables."),
  resources: anyObject.default(defaults.resources).describe("Requests and limits."),
  nodeSelector: z
    .record(z.string(), z.string())
    .default({ "kubernetes.io/os": "linux" })
    .describe("The nodes to run on."),
  tolerations: objects.default(defaults.tolerations).describe("The taints to run despite."),
  priorityClassName: z.string().default(defaults.priorityClassName).describe("The pods' priority."),
});

export const pullSettings = {
  imagePullPolicy: z
    .enum(["Always", "IfNotPresent", "Never"])
    .default("IfNotPresent")
    .describe("When to pull the images."),
  imagePullSecrets: z
    .array(z.strictObject({ name: z.string() }))
    .default([])
    .describe("Secrets to pull them with."),
};

export const agentOwnSettings = {
  providerIdTemplate: z
    .string()
    .max(MAX_PROVIDER_ID)
    .regex(OPTIONAL_TEMPLATE)
    .default("")
    .describe(
      "Each Node's provider ID, in ASCII without spaces, such as metal://rack1/{nodeName}. It turns provider-id on.",
    ),
  cloudInitData: z
    .boolean()
    .default(false)
    .describe("Mount cloud-init's instance data, to detect provider IDs. Every node must have it."),
  port: z
    .int()
    .min(1)
    .max(65535)
    .default(9471)
    .describe("The port for probes and metrics, on each node's own address."),
  maxUnavailable: z
    .union([z.int().min(1), z.string().regex(/^\d+%$/)])
    .default(1)
    .describe("Agents updated at once. With more than one, a guest may need a retry."),
  rollout: z
    .enum(["RollingUpdate", "Auto", "Manual"])
    .default("RollingUpdate")
    .describe("Auto and Manual update the agents around offline nodes, and turn daemonset-rollout on."),
  staticPodPath: z
    .string()
    .regex(/^\/.+/)
    .default("/etc/kubernetes/manifests")
    .describe("The kubelets' folder of static pods. It is mounted only when static-pod-set is on."),
  ...podSettings({
    resources: { requests: { cpu: "10m", memory: "100Mi" }, limits: { memory: "512Mi" } },
    tolerations: [{ operator: "Exists" }],
    priorityClassName: "system-node-critical",
  }),
};

/** The agents' DaemonSet, as the chart's `agent` values and the controller's `--agent-settings` give it. */
export const agentSettings = z.strictObject({
  ...agentOwnSettings,
  ...pullSettings,
  /** The chart sets this from `controllers.static-pod-set`. */
  staticPods: z.boolean().default(false),
});
export type AgentSettings = z.infer<typeof agentSettings>;
