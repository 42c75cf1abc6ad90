import { BOOTSTRAP_KINDS } from "#api/bootstrap-kinds";
import { IPPool, VirtualMachineNetworkConfig } from "#api/kinds";
import { AGENT, CONTROLLER } from "#deploy/pods";
import { groupOf } from "#kube/object";
import { type Feature, type Needs, needsOf, type Permission, permissionToWatch } from "#runtime/feature";
import { managerNeeds } from "#runtime/manager";
import { SiteWorkload } from "#sites/workload";
import { agentNeeds } from "../../apps/agent/needs.js";
import { bootstrap } from "../../apps/controller/features/bootstrap/feature.js";
import { features } from "../../apps/controller/features/index.js";
import { siteWorkload } from "../../apps/controller/features/site-workload/feature.js";
import { workloadPolicy } from "./policies.js";
import { type Hole, when } from "./template.js";

const GROUP = "rbac.authorization.k8s.io";
const apiVersion = `${GROUP}/v1`;

/** One rule for each resource: those for berth's own namespace, or all the others. */
function rulesOf({ watches, permissions }: Needs, local: boolean) {
  const rules = new Map<
    string,
    { apiGroups: string[]; resources: string[]; resourceNames?: string[]; verbs: string[] }
  >();
  const all = [...watches.map(permissionToWatch), ...permissions];
  for (const { kind, subresource, name, verbs } of all.filter((permission) => (permission.local ?? false) === local)) {
    const resource = subresource ? `${kind.plural}/${subresource}` : kind.plural;
    const key = `${groupOf(kind)} ${resource} ${name}`;
    rules.set(key, {
      apiGroups: [groupOf(kind)],
      resources: [resource],
      resourceNames: name ? [name] : undefined,
      verbs: [...new Set([...(rules.get(key)?.verbs ?? []), ...verbs])],
    });
  }
  return [...rules.values()];
}

function roles(name: string, account: string, namespace: string | undefined, rules: (local: boolean) => unknown[]) {
  const subjects = [{ kind: "ServiceAccount", name: account, namespace }];
  const bound = (kind: "Role" | "ClusterRole", metadata: object) => [
    { apiVersion, kind, metadata, rules: rules(kind === "Role") },
    { apiVersion, kind: `${kind}Binding`, metadata, roleRef: { apiGroup: GROUP, kind, name }, subjects },
  ];
  return [
    ...(rules(false).length > 0 ? bound("ClusterRole", { name }) : []),
    ...(rules(true).length > 0 ? bound("Role", { name, namespace }) : []),
  ];
}

const account = (name: string, namespace: string | undefined, rules: (local: boolean) => unknown[]) => [
  { apiVersion: "v1", kind: "ServiceAccount", metadata: { name, namespace } },
  ...roles(name, name, namespace, rules),
];

/** Lets Cluster API's own controllers copy templates, and own and delete configs. */
const clusterApiManager = {
  apiVersion,
  kind: "ClusterRole",
  metadata: { name: "berth-cluster-api-manager", labels: { "cluster.x-k8s.io/aggregate-to-manager": "true" } },
  rules: rulesOf(
    {
      watches: BOOTSTRAP_KINDS,
      permissions: BOOTSTRAP_KINDS.map((kind) => ({ kind, verbs: ["create", "update", "patch", "delete"] })),
    },
    false,
  ),
};

/** What a feature brings beside the controller's own permissions. */
const companions = new Map<Feature, unknown[]>([
  [bootstrap, [clusterApiManager]],
  [siteWorkload, workloadPolicy],
]);

/** What one more feature adds to an installation. */
export const featureRbac = (feature: Feature, namespace: string): unknown[] => [
  ...roles(`${CONTROLLER}-${feature.name}`, CONTROLLER, namespace, (local) => rulesOf(needsOf(feature), local)),
  ...(companions.get(feature) ?? []),
];

/** An account in another cluster. If it works in one namespace only, that is left to `kubectl apply -n`. */
export function accountAbroad(name: string, needs: Needs): unknown[] {
  const rules = (local: boolean) => rulesOf(needs, local);
  return account(name, rules(false).length > 0 ? "kube-system" : undefined, rules);
}

/** Adds to one of Kubernetes's default roles. */
const aggregated = (role: "view" | "edit", permissions: Permission[]) => ({
  apiVersion,
  kind: "ClusterRole",
  metadata: { name: `berth-${role}`, labels: { [`${GROUP}/aggregate-to-${role}`]: "true" } },
  rules: rulesOf({ watches: [], permissions }, false),
});

export function rbac(namespace: string, isOn: (feature: string) => boolean | Hole): unknown[] {
  return [
    ...account(CONTROLLER, namespace, (local) => [
      ...rulesOf(managerNeeds, local),
      ...features.flatMap((feature) => when(isOn(feature.name), rulesOf(needsOf(feature), local))),
    ]),
    ...account(AGENT, namespace, (local) => rulesOf(agentNeeds, local)),
    ...[...companions].flatMap(([{ name }, objects]) => when(isOn(name), objects)),
    aggregated("view", [VirtualMachineNetworkConfig, IPPool, SiteWorkload].map(permissionToWatch)),
    aggregated(
      "edit",
      [VirtualMachineNetworkConfig, SiteWorkload].map((kind) => ({
        kind,
        verbs: ["create", "update", "patch", "delete"],
      })),
    ),
  ];
}
