import * as z from "zod";
import { conditions, matching, rules, time } from "./fields.js";

const oneOf = (a: string, b: string) =>
  rules({ rule: `has(self.${a}) != has(self.${b})`, message: `give exactly one of ${a} and ${b}` });

const absolutePath = (field: string) => matching(1024, "/[^[:cntrl:]]*", `${field} must be an absolute path`);
const texts = z.array(z.string()).max(256).optional();
const textMap = z.record(z.string(), z.string()).optional();

const metadata = z.object({
  labels: textMap.describe("Labels to add."),
  annotations: textMap.describe("Annotations to add."),
});

const keyRef = z.object({
  name: matching(253, "[a-z0-9][-a-z0-9.]*", "name must be the name of an object in this namespace").describe(
    "The object, in this namespace.",
  ),
  key: z.string().min(1).max(253).describe("The key in its data."),
});

const contentSource = z
  .object({
    secretRef: keyRef.optional().describe("A key of a Secret."),
    configMapRef: keyRef.optional().describe("A key of a ConfigMap."),
  })
  .meta(oneOf("secretRef", "configMapRef"));

const file = z
  .object({
    path: absolutePath("path").describe("Where to write it."),
    permissions: matching(5, "0?[0-7]{3,4}", "permissions must be octal, such as 0644")
      .optional()
      .describe("The mode, in octal. Default: 0600 for content from a Secret, else 0644."),
    content: z.string().optional().describe("The text, written as it is."),
    contentFrom: contentSource.optional().describe("Where to read the content."),
  })
  .meta(oneOf("content", "contentFrom"));

const provisioner = z.object({
  type: matching(32, "cloud-config|ignition", "type must be cloud-config or ignition: berth writes no PowerShell")
    .optional()
    .describe("The format of the data: cloud-config (the default) or ignition."),
  platform: matching(32, "linux", "platform must be linux: berth does not bootstrap Windows")
    .optional()
    .describe("Only linux."),
  ignition: z
    .object({
      variant: z.string().max(32).describe("The Butane variant, such as fcos or flatcar."),
      version: z.string().max(32).describe("The variant's version. The two decide the Ignition version."),
      additionalConfig: z.string().optional().describe("Ignition JSON or plain Butane YAML to merge in."),
    })
    .optional()
    .describe("Settings for Ignition. Default: version 3.2.0 of its specification."),
  customUserDataRef: contentSource.optional().describe("More user data, in the same format, to merge in."),
});

const workerSpec = z.object({
  version: matching(64, "(v?[0-9]+[.][0-9]+[.][0-9]+([-+][-+.0-9A-Za-z]+)?)?", "version must be like v1.33.1+k0s.0")
    .optional()
    .describe("The k0s version. Default: that of the Machine or MachinePool."),
  args: texts.describe("More arguments for k0s install. Each item is one argument, and no shell reads it."),
  useSystemHostname: z.boolean().optional().describe("Names the Node after the host, and not after the Machine."),
  files: z
    .array(file)
    .max(256)
    .meta({ "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["path"] })
    .optional()
    .describe("Files to write before any command runs."),
  preK0sCommands: texts.describe("Shell commands to run before k0s is downloaded."),
  postK0sCommands: texts.describe("Shell commands to run after k0s is started."),
  preStartCommands: texts.describe("The older name of preK0sCommands. These run first."),
  postStartCommands: texts.describe("The older name of postK0sCommands. These run first."),
  preInstalledK0s: z.boolean().optional().describe("The image has k0s, so nothing is downloaded."),
  downloadURL: matching(2048, "((https?|oci)://[^[:space:]]+)?", "downloadURL must be an http, https or oci URL")
    .optional()
    .describe("Where the k0s binary is. Default: the script at get.k0s.sh fetches it."),
  k0sInstallDir: absolutePath("k0sInstallDir").optional().describe("The binary's folder. Default: /usr/local/bin."),
  workingDir: absolutePath("workingDir").optional().describe("The folder of k0s.token and k0s.yaml. Default: /etc."),
  secretMetadata: metadata.optional().describe("Metadata for the Secret that holds the data."),
  provisioner: provisioner.optional().describe("How the machine reads the data."),
});

const unused = "Not used.";

const controllerSpec = workerSpec.extend({
  k0s: z
    .object({})
    .meta({ "x-kubernetes-preserve-unknown-fields": true })
    .optional()
    .describe("A k0s ClusterConfig, written to k0s.yaml."),
  tunneling: z
    .object({
      enabled: z
        .boolean()
        .meta(rules({ rule: "!self", message: "berth has no tunnel: make the control plane endpoint reachable" }))
        .optional()
        .describe("Only false."),
      serverAddress: z.string().optional().describe(unused),
      serverNodePort: z.int().optional().describe(unused),
      tunnelingNodePort: z.int().optional().describe(unused),
      mode: z.string().optional().describe(unused),
    })
    .optional()
    .describe("Refused if enabled."),
});

const status = z.object({
  dataSecretName: z.string().optional().describe("The Secret that holds the data."),
  ready: z.boolean().optional().describe("The data exists, for Cluster API's v1beta1 contract."),
  initialization: z
    .object({ dataSecretCreated: z.boolean().optional().describe("The data exists.") })
    .optional()
    .describe("For Cluster API's v1beta2 contract."),
  tokenExpires: time.optional().describe("When the join token ends, unless it is renewed."),
  conditions: conditions.optional().describe("Ready, DataSecretAvailable and Paused."),
});

const config = <Spec extends z.ZodObject>(spec: Spec, role: string) =>
  z
    .object({
      spec: spec.optional().describe("How to set the machine up."),
      status: status.optional().describe("Whether its data is there."),
    })
    .describe(`Cluster API bootstrap data for a k0s ${role}.`);

const template = (spec: z.ZodObject, kind: string) =>
  z
    .object({
      spec: z
        .object({
          template: z
            .object({
              metadata: metadata.optional().describe("Metadata for each copy."),
              spec: spec.optional().describe(`The spec of each ${kind}.`),
            })
            .describe("What to copy."),
        })
        .describe("The template."),
    })
    .describe(`Cluster API makes a ${kind} from this for each Machine.`);

export const workerConfig = config(workerSpec, "worker");
export const controllerConfig = config(controllerSpec, "controller");
export const workerConfigTemplate = template(workerSpec, "K0sWorkerConfig");
export const controllerConfigTemplate = template(controllerSpec, "K0sControllerConfig");
