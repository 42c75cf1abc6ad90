import { crds } from "#api/crds";
import { agentDaemonSet } from "#deploy/agent";
import { AGENT } from "#deploy/pods";
import { agentSettings } from "#deploy/settings";
import { features } from "../../apps/controller/features/index.js";
import { controller } from "./controller.js";
import { agentPolicy, poolPolicy } from "./policies.js";
import { featureRbac, rbac } from "./rbac.js";
import { render } from "./template.js";
import { chartValues } from "./values.js";

const namespace = "berth-system";

/** deploy/manifests: a kustomize base with the chart's defaults, in which the DaemonSet is an ordinary object. */
export function manifests(): Record<string, string> {
  const values = chartValues.parse({});
  const off = features.filter(({ name }) => !values.controllers[name]);
  const controllers = ["*", ...off.map(({ name }) => `-${name}`)].join();
  // The agent uses the host's network.
  const labels = { "pod-security.kubernetes.io/enforce": "privileged" };
  const files = {
    "namespace.yaml": [{ apiVersion: "v1", kind: "Namespace", metadata: { name: namespace, labels } }],
    // kustomize reads no file outside its folder.
    "crds.yaml": crds(),
    "rbac.yaml": rbac(namespace, (name) => name !== "agent" && values.controllers[name] === true),
    "agent-policy.yaml": agentPolicy,
    "pool-policy.yaml": poolPolicy,
    "controller.yaml": controller(namespace, ["--no-agent", `--controllers=${controllers}`], {
      ...values,
      ...values.controller,
    }),
    "agent.yaml": [
      agentDaemonSet({ namespace, image: values.agent.image, serviceAccountName: AGENT }, agentSettings.parse({})),
    ],
  };
  const optional = Object.fromEntries(
    off.map((feature) => [`optional/${feature.name}.yaml`, featureRbac(feature, namespace)]),
  );
  const kustomization = {
    apiVersion: "kustomize.config.k8s.io/v1beta1",
    kind: "Kustomization",
    resources: Object.keys(files),
  };
  return Object.fromEntries(
    Object.entries({ ...files, ...optional, "kustomization.yaml": [kustomization] }).map(([name, documents]) => [
      name,
      render(documents),
    ]),
  );
}
