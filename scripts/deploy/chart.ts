import { Document, isMap, type Scalar, type YAMLMap } from "yaml";
import * as z from "zod";
import { crds } from "#api/crds";
import { AGENT } from "#deploy/pods";
import { pullSettings } from "#deploy/settings";
import { daemonSetRollout } from "../../apps/controller/features/daemonset-rollout/feature.js";
import { providerId } from "../../apps/controller/features/provider-id/feature.js";
import { staticPodSet } from "../../apps/controller/features/static-pod-set/feature.js";
import manifest from "../../package.json" with { type: "json" };
import { type ControllerSettings, controller } from "./controller.js";
import { monitoring, monitoringFiles } from "./monitoring.js";
import { agentPolicy, poolPolicy } from "./policies.js";
import { rbac } from "./rbac.js";
import { HEADER, hole, render, when } from "./template.js";
import { chartValues } from "./values.js";

const namespace = hole(".Release.Namespace");
const defaults = chartValues.parse({});
const schema = z.toJSONSchema(chartValues, { target: "draft-7", io: "input" });

const holesFor = (path: string, keys: object) =>
  Object.fromEntries(Object.keys(keys).map((key) => [key, hole(`${path}.${key}`)]));

/** Values that would do nothing without a controller, and so turn it on. */
const IMPLIED_BY: Record<string, string> = {
  [daemonSetRollout.name]: 'ne .Values.agent.rollout "RollingUpdate"',
  [providerId.name]: 'ne .Values.agent.providerIdTemplate ""',
};

/** Whether a controller is on, as a Helm expression. */
function isOn(name: string): string {
  const asked = `index .Values.controllers "${name}"`;
  return IMPLIED_BY[name] ? `or (${asked}) (${IMPLIED_BY[name]})` : asked;
}

function deployment(): unknown[] {
  const enabled = Object.keys(defaults.controllers).map((name) => `(ternary "${name}" "" (${isOn(name)}))`);
  const pull = Object.keys(pullSettings).map((key) => `"${key}"`);
  const staticPods = `dict "staticPods" (${isOn(staticPodSet.name)})`;
  // The kubelet would expand $(NAME) in an argument.
  const settings = `merge (omit .Values.agent "image") (pick .Values.AsMap ${pull.join(" ")}) (${staticPods}) | toJson | replace "$" "$$"`;
  const args = [
    hole(`print "--controllers=" (list ${enabled.join(" ")} | compact | join ",")`),
    hole(`print "--namespace=" .Release.Namespace`),
    hole(`print "--image=" .Values.agent.image`),
    `--service-account-name=${AGENT}`,
    hole(`print "--agent-settings=" (${settings})`),
  ];
  return controller({ namespace }, args, {
    ...holesFor(".Values", pullSettings),
    ...holesFor(".Values.controller", defaults.controller),
  } as ControllerSettings);
}

function commentedDefaults(): string {
  const comment = (map: YAMLMap, { properties = {} }: z.core.JSONSchema.JSONSchema) => {
    for (const { key, value } of map.items as { key: Scalar<string>; value: unknown }[]) {
      const field = properties[key.value];
      if (typeof field !== "object") continue;
      key.commentBefore = field.description && ` ${field.description}`;
      if (isMap(value)) comment(value, field);
    }
  };
  const document = new Document(defaults, { aliasDuplicateObjects: false });
  comment(document.contents as YAMLMap, schema);
  return HEADER + document.toString();
}

/** The generated files of deploy/chart. */
export function chart(): Record<string, string> {
  const { name, version, description } = manifest;
  const kept = crds().map((crd) => ({
    ...crd,
    metadata: { ...crd.metadata, annotations: { "helm.sh/resource-policy": "keep" } },
  }));
  return {
    "Chart.yaml": render([
      { apiVersion: "v2", name, description, version, appVersion: version, kubeVersion: ">=1.31.0-0" },
    ]),
    "values.yaml": commentedDefaults(),
    "values.schema.json": `${JSON.stringify(schema, undefined, 2)}\n`,
    // Helm never upgrades what is in crds/. A file is read as it is, whatever braces its descriptions have.
    "files/crds.yaml": render(kept),
    "templates/crds.yaml": `${HEADER}{{- if .Values.crds }}\n{{ .Files.Get "files/crds.yaml" }}\n{{- end }}\n`,
    "templates/rbac.yaml": render(rbac(namespace, (feature) => hole(isOn(feature)))),
    "templates/policies.yaml": render([...agentPolicy, ...when(hole(".Values.protectPools"), poolPolicy)]),
    "templates/controller.yaml": render(deployment()),
    "templates/monitoring.yaml": render(monitoring),
    ...Object.fromEntries(Object.entries(monitoringFiles).map(([file, text]) => [`files/${file}`, text])),
  };
}
