import * as z from "zod";
import { conditions, time } from "./fields.js";

const LABEL = "[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?";
const text = (max: number, pattern: string) =>
  z
    .string()
    .max(max)
    .regex(new RegExp(`^(${pattern})$`));
const dnsLabel = text(63, LABEL);
const objectName = (max = 253) => text(max, "[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*");
const host = text(253, "[A-Za-z0-9:][-A-Za-z0-9.:]*");
const port = z.int().min(1).max(65_535);
const line = z.string().max(2048);
const cidrs = z
  .array(z.string().max(49).meta({ format: "cidr" }))
  .max(16)
  .optional();

const platform = z.object({
  type: z.enum(["None", "KubeVirt"]).describe("With KubeVirt, berth keeps EndpointSlices for the guest's machines."),
  kubevirt: z
    .object({
      generateID: dnsLabel
        .optional()
        .describe("The Service default-ingress-passthrough-service-<generateID> leads to the machines."),
      credentials: z
        .object({
          infraNamespace: dnsLabel.optional().describe("The VirtualMachines' namespace. Default: this object's."),
        })
        .optional()
        .describe("Where in the infrastructure cluster the machines are."),
    })
    .optional()
    .describe("Settings for KubeVirt."),
});

const copy = z.object({
  kind: z.enum(["Secret", "ConfigMap"]).describe("What to copy."),
  name: objectName().describe("Its name, in this object's namespace."),
  toNamespace: dnsLabel.optional().describe("The copy's namespace. Default: spec.guestNamespace."),
  toName: objectName().optional().describe("The copy's name. Default: the same."),
});

const spec = z.object({
  clusterName: objectName(63)
    .optional()
    .describe("The Cluster API Cluster of the machines. Default: this object's name."),
  platform: platform.optional().describe("What the guest's machines run on. Default: None."),
  pausedUntil: text(40, " *([Tt]rue|TRUE|[Ff]alse|FALSE|[0-9]{4}-[0-9]{2}-[0-9]{2}[Tt][0-9:.]+([Zz]|[-+][0-9:]{5})) *")
    .optional()
    .describe('"true", or an RFC 3339 time. While paused, berth leaves the guest and the status as they are.'),
  release: objectName(200).optional().describe("The ConfigMap release-<release> gives each component's image."),
  registryOverrides: z
    .array(
      z.object({
        source: line.min(1).describe("A registry, or a path in one."),
        mirror: line.min(1).describe("What takes its place."),
      }),
    )
    .max(32)
    .optional()
    .describe("Where to pull the release's images from instead. The longest source that matches counts."),
  guestNamespace: dnsLabel
    .default("berth-config")
    .describe("The guest's namespace for what berth publishes and reads."),
  apiServer: z
    .object({
      address: text(45, "[0-9A-Fa-f.:]+").describe("An IP address."),
      port: port.default(6443).describe("Its port."),
    })
    .optional()
    .describe("Where the Service default/kubernetes leads. Run the API server with --endpoint-reconciler-type=none."),
  endpoint: text(2048, "https://[^ ]+").optional().describe("The guest API server's URL, as its users reach it."),
  domain: host.optional().describe("The cluster's base domain, to publish."),
  podCIDRs: cidrs.describe("The pods' networks, to publish."),
  serviceCIDRs: cidrs.describe("The Services' networks, to publish."),
  proxy: z
    .object({
      httpProxy: line.optional().describe("The proxy for HTTP."),
      httpsProxy: line.optional().describe("The proxy for HTTPS."),
      noProxy: line.optional().describe("What to reach directly, separated by commas."),
    })
    .optional()
    .describe("The proxy, to publish."),
  initialCA: objectName().optional().describe("A ConfigMap or Secret whose ca.crt is the guest's root CA."),
  clusterSignerCA: objectName().optional().describe("A ConfigMap or Secret whose ca.crt signs kubelets' certificates."),
  bootstrapGroup: z
    .string()
    .min(1)
    .max(253)
    .default("system:bootstrappers")
    .describe("The group that may ask for a node's first certificate."),
  konnectivity: z
    .object({
      address: host.describe("The server that the agents dial."),
      port: port.default(8091).describe("Its port."),
      image: line.optional().describe("The agent's image. Default: the release's konnectivity-agent."),
    })
    .optional()
    .describe("Runs the agent on every node, with the Secret konnectivity-agent and ConfigMap konnectivity-ca-bundle."),
  oauth: z
    .object({
      issuer: text(2048, "https://[^ ]+").describe("The OIDC issuer's URL."),
      clientID: line.min(1).describe("The client that users log in with."),
      ca: objectName().optional().describe("A ConfigMap or Secret whose ca.crt the issuer's certificate chains to."),
    })
    .optional()
    .describe("How users log in, to publish."),
  adminKubeconfig: objectName()
    .optional()
    .describe("A Secret with a kubeconfig under the key value or kubeconfig, to publish in the guest."),
  copies: z.array(copy).max(100).optional().describe("Secrets and ConfigMaps to copy into the guest."),
  manifests: z
    .array(objectName())
    .max(32)
    .optional()
    .describe("ConfigMaps whose values are YAML manifests, to apply in the guest."),
});

export const hostedCluster = z
  .object({
    spec: spec.describe("What the guest cluster should have."),
    status: z
      .object({
        nodeCount: z.int().optional().describe("How many Nodes the guest has."),
        version: z.string().optional().describe("The guest API server's version."),
        release: z.string().optional().describe("The last release that was applied in full."),
        versionStatus: z
          .object({
            desired: z.string().optional().describe("The release being applied."),
            kubelets: z
              .array(
                z.object({
                  version: z.string().describe("A kubelet version."),
                  nodes: z.int().describe("How many Nodes report it."),
                }),
              )
              .optional()
              .describe("The ten commonest kubelet versions."),
            history: z
              .array(
                z.object({
                  version: z.string().describe("An API server version."),
                  since: time.describe("When it was first seen."),
                }),
              )
              .optional()
              .describe("The last ten versions, newest first."),
          })
          .optional()
          .describe("What the guest runs and has run."),
        conditions: conditions
          .optional()
          .describe("Available, Configured, Contested, Progressing, Upgradeable and CloudResourcesDestroyed."),
      })
      .optional()
      .describe("What berth sees of the guest."),
  })
  .describe("A cluster whose control plane runs in this namespace. Whoever may write one administers that cluster.");
