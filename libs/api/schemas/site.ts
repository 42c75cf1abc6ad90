import * as z from "zod";
import { conditions, matching, rules } from "./fields.js";

const NAME = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?";
const KEY = `([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?${NAME}`;
const DNS_LABEL = "[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?";

const labelValue = z
  .string()
  .max(63)
  .regex(new RegExp(`^(${NAME})?$`));
const port = z.int().min(1).max(65535);

const taint = z.object({
  key: z
    .string()
    .max(317)
    .regex(new RegExp(`^${KEY}$`))
    .describe("The taint's key."),
  value: labelValue.optional().describe("Its value."),
  effect: z.enum(["NoSchedule", "PreferNoSchedule", "NoExecute"]).describe("Its effect."),
});

const gateway = z.object({
  candidates: z
    .array(z.string().max(253))
    .max(256)
    .optional()
    .describe("The members that may be elected, best first. Default: all."),
  replicas: z.int().min(1).max(16).optional().describe("How many to elect. Default: 1."),
  ports: z
    .array(
      z.object({
        name: z
          .string()
          .max(15)
          .regex(new RegExp(`^${DNS_LABEL}$`))
          .describe("The port's name."),
        port: port.describe("The Service's port."),
        targetPort: port.optional().describe("The port on the gateway nodes. Default: the same."),
        protocol: z.enum(["TCP", "UDP", "SCTP"]).optional().describe("Default: TCP."),
      }),
    )
    .max(32)
    .optional()
    .meta({
      description: "With ports, the gateways are published as a Service.",
      "x-kubernetes-list-type": "map",
      "x-kubernetes-list-map-keys": ["name"],
    }),
  serviceType: z
    .enum(["ClusterIP", "NodePort", "LoadBalancer"])
    .optional()
    .describe("How that Service is exposed. Default: ClusterIP."),
});

export const site = z
  .object({
    metadata: z
      .object({
        name: z
          .string()
          .max(63)
          .regex(new RegExp(`^${DNS_LABEL}$`))
          .optional(),
      })
      .optional(),
    spec: z
      .object({
        labels: z
          .record(z.string(), labelValue)
          .optional()
          .meta({ description: "Labels to keep on every member.", maxProperties: 64 }),
        annotations: z
          .record(z.string(), z.string().max(1024))
          .optional()
          .meta({ description: "Annotations to keep on every member.", maxProperties: 64 }),
        taints: z
          .array(taint)
          .max(32)
          .optional()
          .meta({
            description: "Taints to keep on every member.",
            "x-kubernetes-list-type": "map",
            "x-kubernetes-list-map-keys": ["key", "effect"],
          }),
        servicePool: matching(
          317,
          `${DNS_LABEL}/[a-z0-9][-a-z0-9.]*`,
          "servicePool must be an IPPool's namespace/name, such as default/shop-1",
        )
          .optional()
          .describe("The IPPool, as namespace/name, that Services get their address at this site from."),
        holdFor: matching(32, "([0-9]{1,6}[hms])+", "holdFor must be a duration in h, m and s, such as 48h or 1h30m")
          .optional()
          .describe(
            "How long the site's pods are kept from eviction while it is cut off, such as 48h. Default: they are not.",
          ),
        gateway: gateway.optional().describe("Elects members as the site's gateways."),
      })
      .meta(
        rules({
          rule: "!has(self.labels) || !('berth.dev/site' in self.labels)",
          message: "labels must not set berth.dev/site, which says who is a member",
          fieldPath: ".labels",
        }),
      )
      .optional()
      // Without a default, a server-side apply of an empty spec leaves a null, which is refused.
      .meta({ description: "What the site's nodes have in common.", default: {} }),
    status: z
      .object({
        nodes: z.int().optional().describe("How many members there are."),
        readyNodes: z.int().optional().describe("How many of them are Ready."),
        notReady: z.array(z.string()).optional().describe("The first ten that are not."),
        gateways: z
          .array(
            z.object({
              node: z.string().describe("The Node."),
              address: z.string().describe("Its InternalIP, else its ExternalIP."),
              podCIDRs: z.array(z.string()).optional().describe("Its pod networks, of both families."),
            }),
          )
          .optional()
          .describe("The elected gateways."),
        conditions: conditions
          .optional()
          .describe(
            "Synced: the members have the labels, annotations and taints, and no field needs a controller that is off. GatewayReady: a gateway is elected and published. PodsHeld: spec.holdFor protects every member's pods.",
          ),
      })
      .optional()
      .describe("What the controller found."),
  })
  .describe("A group of nodes in one place. Its members are the Nodes whose label berth.dev/site is its name.");
