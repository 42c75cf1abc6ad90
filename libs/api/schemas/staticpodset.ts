import * as z from "zod";
import { conditions, labelSelector, rules } from "./fields.js";

const dnsLabel = z
  .string()
  .max(63)
  .regex(/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/);
const texts = z.record(z.string(), z.string()).optional();
const seconds = (least: number) => z.int().min(least).max(86_400).optional();
const count = z.int().optional();

/** A CRD cannot say `anyOf` with a pattern, so Kubernetes has a word for it. */
const countOrPercent = (z.unknown() as z.ZodType<number | string>).meta({
  "x-kubernetes-int-or-string": true,
  minimum: 1,
  pattern: "^([1-9][0-9]{0,8}|[1-9][0-9]?%|100%)$",
});

const template = z.object({
  metadata: z
    .object({
      labels: texts.describe("The pods' labels."),
      annotations: texts.describe("The pods' annotations."),
    })
    .optional()
    .describe("The pods' metadata. Each is named after the set and its node."),
  spec: (z.unknown() as z.ZodType<Record<string, unknown>>).meta({
    type: "object",
    "x-kubernetes-preserve-unknown-fields": true,
    description: "A Pod's spec. It cannot refer to a Secret, a ConfigMap, a service account or a claim.",
  }),
});

export const staticPodSet = z
  .object({
    metadata: z.object({ name: dnsLabel.optional() }).optional(),
    spec: z
      .object({
        nodeSelector: labelSelector.optional().describe("The nodes to run on. Default: all."),
        namespace: dnsLabel.default("kube-system").meta({
          description: "The pods' namespace. It cannot be changed.",
          ...rules({ rule: "self == oldSelf", message: "namespace cannot be changed: make another StaticPodSet" }),
        }),
        template: template.describe("The pod. Each different template is a revision."),
        rollout: z
          .enum(["Auto", "Manual"])
          .optional()
          .describe("With Manual, a node waits until the revision is approved for it. Default: Auto."),
        maxUnavailable: countOrPercent
          .optional()
          .describe("How many nodes may be down at once, or what share of the online ones. Default: 10%."),
        minReadySeconds: seconds(0).describe("How long a new pod must be Ready to count as working. Default: 10."),
        timeoutSeconds: seconds(1).describe(
          "How long it may take to become Ready before it is rolled back, while the node is in touch. Default: 300.",
        ),
        cutOffSeconds: seconds(1).describe(
          "Also roll back if the node is out of touch for this long before the pod is confirmed. Default: never.",
        ),
        retry: z.int().min(0).optional().describe("Raise this to try again where the revision has failed."),
      })
      .describe("What to run, where, and how to update it."),
    status: z
      .object({
        revision: z.string().optional().describe("The template's revision. Absent while it is invalid."),
        nodes: count.describe("How many nodes are selected."),
        updatedNodes: count.describe("How many of those have the revision."),
        offlineNodes: count.describe("How many will catch up when they return."),
        conditions: conditions
          .optional()
          .describe("RolledOut: whether a node is selected, and every online one runs the revision."),
      })
      .optional()
      .describe("How far the rollout is."),
  })
  .describe("A static pod, which the agents install on the selected nodes. Whoever may write one is root there.");

const attempt = z.string().max(64).describe("A revision, with a dot and spec.retry if that is set.");
const message = z.string().max(1024);

/** In a NodeState's spec. */
export const staticPodOrder = z.object({
  name: dnsLabel.describe("The StaticPodSet. With no other field, the node keeps what it has."),
  install: z
    .object({
      attempt,
      manifest: z.string().describe("The file's text."),
      timeoutSeconds: z.int().describe("When to report the attempt as overdue."),
      cutOffSeconds: z.int().optional().describe("When to roll back while out of touch."),
    })
    .optional()
    .describe("A manifest to try."),
  verdict: z
    .object({ attempt, failure: message.optional().describe("Why to roll back. Without it, the pod works.") })
    .optional()
    .describe("What the pod of the attempt under way has shown."),
  remove: z.boolean().optional().describe("Remove the manifest."),
});

/** In a NodeState's status. */
export const staticPodReport = z.object({
  name: dnsLabel.describe("The StaticPodSet."),
  state: z
    .enum(["Trying", "Overdue", "Installed", "Absent", "Removed"])
    .describe("Trying and Overdue await a verdict. Absent follows a failed first attempt."),
  attempt: attempt.optional(),
  failed: z
    .object({ attempt, message: message.describe("Why.") })
    .optional()
    .describe("The last attempt, if it was rolled back."),
  problem: message.optional().describe("Why the manifest is not as it should be."),
});
