import { IPPool } from "#api/kinds";
import { ALLOW_DELETION_ANNOTATION } from "#api/names";
import { AGENT } from "#deploy/pods";
import { groupOf, type Kind } from "#kube/object";
import { SiteWorkload } from "#sites/workload";
import { agentNeeds } from "../../apps/agent/needs.js";
import { Deployments, Services, StatefulSets } from "../../apps/controller/features/site-workload/children.js";

const apiVersion = "admissionregistration.k8s.io/v1";

const resourceRule = (kind: Kind, operations: string[], subresource?: string) => ({
  apiGroups: [groupOf(kind)],
  apiVersions: ["*"],
  resources: [subresource ? `${kind.plural}/${subresource}` : kind.plural],
  operations,
});

const policy = (name: string, spec: object) => [
  { apiVersion, kind: "ValidatingAdmissionPolicy", metadata: { name }, spec: { failurePolicy: "Fail", ...spec } },
  {
    apiVersion,
    kind: "ValidatingAdmissionPolicyBinding",
    metadata: { name },
    spec: { policyName: name, validationActions: ["Deny"] },
  },
];

/** All that an agent writes has its node's name. */
export const agentPolicy = policy("berth-agent-own-node", {
  matchConstraints: {
    resourceRules: agentNeeds.permissions.map(({ kind, subresource }) =>
      resourceRule(kind, ["CREATE", "UPDATE"], subresource),
    ),
  },
  // In any namespace, so that moving berth with kustomize cannot switch the policy off unseen.
  matchConditions: [
    {
      name: "is-agent",
      expression: `request.userInfo.username.startsWith('system:serviceaccount:') && request.userInfo.username.endsWith(':${AGENT}')`,
    },
  ],
  variables: [
    { name: "node", expression: "request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([''])[0]" },
  ],
  validations: [
    {
      expression: "object.metadata.name == variables.node",
      messageExpression: `'an agent may write only its own node\\'s objects, and this token is bound to ' + (variables.node == '' ? 'no node' : variables.node)`,
      reason: "Forbidden",
    },
  ],
});

export const poolPolicy = policy("berth-pool-in-use", {
  matchConstraints: { resourceRules: [resourceRule(IPPool, ["DELETE"])] },
  variables: [{ name: "used", expression: "oldObject.?status.?ipv4.?used.orValue(0)" }],
  validations: [
    {
      expression: [
        "variables.used == 0",
        `oldObject.metadata.?annotations[?'${ALLOW_DELETION_ANNOTATION}'].orValue('') == 'true'`,
        // clusterctl has already made the pool in the other cluster.
        "oldObject.metadata.?annotations[?'clusterctl.cluster.x-k8s.io/delete-for-move'].hasValue()",
        // Refusing would only hang the namespace's deletion.
        "has(namespaceObject.metadata.deletionTimestamp)",
      ].join(" || "),
      messageExpression: `'the pool has ' + string(variables.used) + ' in use, and deleting it stops their DHCP. To go ahead: kubectl annotate bpool -n ' + request.namespace + ' ' + oldObject.metadata.name + ' ${ALLOW_DELETION_ANNOTATION}=true'`,
      reason: "Forbidden",
    },
  ],
});

/** The controller makes the children with its own rights, so their author must have those too. */
export const workloadPolicy = policy("berth-site-workload-rights", {
  matchConstraints: { resourceRules: [resourceRule(SiteWorkload, ["CREATE", "UPDATE"])] },
  // The garbage collector must be able to take its finalizers off.
  matchConditions: [{ name: "new-spec", expression: "oldObject == null || object.spec != oldObject.spec" }],
  validations: Object.entries({ deployment: Deployments, statefulSet: StatefulSets, service: Services }).map(
    ([field, kind]) => ({
      expression: `!has(object.spec.${field}) || authorizer.group('${groupOf(kind)}').resource('${kind.plural}').namespace(request.namespace).check('create').allowed()`,
      message: `spec.${field} needs the right to create ${kind.plural} in this namespace`,
      reason: "Forbidden",
    }),
  ),
});
