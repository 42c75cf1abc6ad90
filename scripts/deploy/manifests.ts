import { crds } from "#api/crds";
import { agentDaemonSet, staticPodAccess } from "#deploy/agent";
import { AGENT, CONTROLLER } from "#deploy/pods";
import { agentSettings } from "#deploy/settings";
import { DaemonSet } from "#kube/apps";
import type { Feature } from "#runtime/feature";
import { features } from "../../apps/controller/features/index.js";
import { staticPodSet } from "../../apps/controller/features/static-pod-set/feature.js";
import { controller } from "./controller.js";
import { agentPolicy, poolPolicy } from "./policies.js";
import { accountAbroad, featureRbac, rbac } from "./rbac.js";
import { render } from "./template.js";
import { chartValues } from "./values.js";

const namespace = "berth-system";

const allBut = (off: Feature[], ...asked: Feature[]) =>
  `--controllers=${["*", ...features.flatMap((one) => (asked.includes(one) ? one.name : off.includes(one) ? `-${one.name}` : []))].join()}`;

/** The objects of an installation with the chart's defaults, by file. The DaemonSet is an ordinary object. */
export function installation(isOn: (feature: Feature) => boolean, containerName?: string): Record<string, unknown[]> {
  const values = chartValues.parse({});
  const off = features.filter((feature) => !isOn(feature));
  // The agent uses the host's network.
  const labels = { "pod-security.kubernetes.io/enforce": "privileged" };
  return {
    "namespace.yaml": [{ apiVersion: "v1", kind: "Namespace", metadata: { name: namespace, labels } }],
    // kustomize reads no file outside its folder.
    "crds.yaml": crds(),
    "rbac.yaml": rbac(namespace, (name) => name !== "agent" && !off.some((feature) => feature.name === name)),
    "agent-policy.yaml": agentPolicy,
    "pool-policy.yaml": poolPolicy,
    "controller.yaml": controller(
      { namespace },
      ["--no-agent", allBut(off)],
      {
        ...values,
        ...values.controller,
      },
      containerName,
    ),
    "agent.yaml": [
      agentDaemonSet({ namespace, image: values.agent.image, serviceAccountName: AGENT }, agentSettings.parse({})),
    ],
  };
}

/** deploy/manifests: a kustomize base. */
export function manifests(): Record<string, string> {
  const { controllers } = chartValues.parse({});
  const off = features.filter(({ name }) => !controllers[name]);
  const files = installation((feature) => !off.includes(feature));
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

/** deploy/components/static-pod-set: for the base, all that the chart's `controllers.static-pod-set` does. */
export function staticPodComponent(): Record<string, string> {
  const { controllers } = chartValues.parse({});
  const off = features.filter(({ name }) => !controllers[name]);
  const { env, volumeMounts, volumes } = staticPodAccess(agentSettings.parse({}));
  const agent = {
    apiVersion: DaemonSet.apiVersion,
    kind: DaemonSet.kind,
    metadata: { name: AGENT, namespace },
    spec: { template: { spec: { containers: [{ name: "agent", env, volumeMounts }], volumes } } },
  };
  // Of two such flags, the last counts.
  const flag = { op: "add", path: "/spec/template/spec/containers/0/args/-", value: allBut(off, staticPodSet) };
  const kustomization = {
    apiVersion: "kustomize.config.k8s.io/v1alpha1",
    kind: "Component",
    resources: ["rbac.yaml"],
    patches: [
      { path: "agent.yaml" },
      { target: { kind: "Deployment", name: CONTROLLER }, patch: JSON.stringify([flag]) },
    ],
  };
  return {
    "kustomization.yaml": render([kustomization]),
    "agent.yaml": render([agent]),
    "rbac.yaml": render(featureRbac(staticPodSet, namespace)),
  };
}

/** deploy/remote: the account that a feature needs in each other cluster. */
export function remoteAccounts(): Record<string, string> {
  return Object.fromEntries(
    features.flatMap(({ name, abroad = {} }) =>
      Object.entries(abroad).map(([part, needs]) => [
        `${name}-${part}.yaml`,
        render(accountAbroad(`berth-${name}-${part}`, needs)),
      ]),
    ),
  );
}
