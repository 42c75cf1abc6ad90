import * as z from "zod";
import { atomic, conditions, labelSelector, rules } from "./fields.js";

const dnsLabel = z
  .string()
  .max(63)
  .regex(/^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/);
const port = z.int().min(1).max(65535);
const verbatim = { "x-kubernetes-preserve-unknown-fields": true };

/** Kept as typed, so that the API server names a misspelt field when it is given the child. */
const specOf = (kind: string) =>
  z
    .looseObject({})
    .optional()
    .meta({
      description: `The spec of each site's ${kind}. berth sets the selector.`,
      properties: undefined,
      additionalProperties: undefined,
      ...verbatim,
      ...atomic,
    });

const service = z.object({
  ports: z
    .array(
      z.object({
        name: dnsLabel.optional().describe("The port's name. Needed if there are several."),
        port: port.describe("The Service's port."),
        targetPort: z.unknown().optional().meta({
          description: "The pods' port, by number or name. Default: the same.",
          "x-kubernetes-int-or-string": true,
        }),
        protocol: z.enum(["TCP", "UDP", "SCTP"]).optional().describe("Default: TCP."),
        appProtocol: z.string().max(317).optional().describe("The application protocol, as in a Service."),
      }),
    )
    .max(32)
    .optional()
    .describe("The Service's ports."),
  headless: z.boolean().optional().describe("Gives it no cluster IP, so that its name resolves to the pods."),
});

const patch = z.object({
  op: z.enum(["add", "remove", "replace", "move", "copy", "test"]).describe("The operation."),
  path: z.string().max(1024).describe("A JSON pointer below /spec, /metadata/labels or /metadata/annotations."),
  from: z.string().max(1024).optional().describe("The source, for move and copy."),
  value: z
    .unknown()
    .optional()
    .meta({ description: "The value, for add, replace and test.", ...verbatim }),
});

const override = z
  .object({
    sites: z.array(dnsLabel).max(5000).optional().describe("The Sites that it applies to, by name."),
    siteSelector: labelSelector.optional().describe("The Sites that it applies to, by label."),
    replicas: z.int32().min(0).optional().describe("The number of pods at each."),
    images: z
      .record(z.string(), z.string().min(1).max(1024))
      .optional()
      .meta({ description: "Images, by the name of a container or init container.", maxProperties: 64 }),
    patches: z.array(patch).max(64).optional().describe("A JSON patch (RFC 6902) of the Deployment or StatefulSet."),
  })
  .meta(
    rules({
      rule: "has(self.sites) != has(self.siteSelector)",
      message: "an override needs exactly one of sites and siteSelector",
    }),
  );

export const siteWorkload = z
  .object({
    spec: z
      .object({
        siteSelector: labelSelector.describe(
          "The Sites to run at, by their metadata.labels, or by name as berth.dev/site. {} selects all.",
        ),
        deployment: specOf("Deployment"),
        statefulSet: specOf("StatefulSet"),
        service: service
          .meta(
            rules({
              rule: "(has(self.ports) && size(self.ports) > 0) || (has(self.headless) && self.headless)",
              message: "service needs ports, unless it is headless",
            }),
          )
          .optional()
          .describe("Gives each site a ClusterIP Service over its own pods."),
        overrides: z
          .array(override)
          .max(1000)
          .optional()
          .describe("Differences between sites. They apply in order: of each, replicas, then images, then patches."),
      })
      .meta({
        description: "What to run, and where.",
        ...rules({
          rule: "has(self.deployment) != has(self.statefulSet)",
          message: "give exactly one of deployment and statefulSet",
          fieldPath: ".deployment",
        }),
      }),
    status: z
      .object({
        observedGeneration: z.int().optional().describe("The metadata.generation that every site has been tried with."),
        sites: z.int().optional().describe("How many Sites are selected."),
        readySites: z.int().optional().describe("At how many all pods are available."),
        updatedSites: z.int().optional().describe("At how many all pods are of the current spec."),
        failedSites: z.int().optional().describe("At how many the spec could not be applied."),
        failures: z
          .array(
            z.object({
              site: z.string().describe("The Site."),
              reason: z.string().describe("The cause, as one word."),
              message: z.string().describe("The cause and what to do about it."),
            }),
          )
          .optional()
          .describe("The first ten of those."),
        conditions: conditions
          .optional()
          .describe("Synced: every site has the current spec. Ready: its pods are also updated and available."),
      })
      .optional()
      .describe("What the controller found."),
  })
  .describe("One Deployment or StatefulSet at each of many Sites.");
