import { digest } from "#api/names";
import type { Client } from "#kube/client";
import { ApiError } from "#kube/errors";
import { MIRROR_ANNOTATION } from "#kube/pods";
import { ATTEMPT_ANNOTATION, SET_LABEL, type StaticPodSet } from "#rollout/static-kinds";

/** It travels in the NodeState of each node that is being updated. */
const MAX_BYTES = 65_536;

/** By field, what it refers to. A kubelet refuses such a static pod, and says so only in its log. */
const REFERENCES: [path: RegExp, what: string][] = [
  [/^\.serviceAccount(Name)?$|\.serviceAccountToken$/, "a service account"],
  [/^\.imagePullSecrets\[\d+]$|\.(secret|secretName|secretRef|secretKeyRef)$/, "a Secret"],
  [/\.(configMap|configMapRef|configMapKeyRef)$/, "a ConfigMap"],
  [/^\.resourceClaims\[\d+]$|\.(persistentVolumeClaim|ephemeral)$/, "a claim"],
  [/\.(csi|glusterfs|clusterTrustBundle|podCertificate)$/, "another API object"],
];
/** Their keys are the user's words, not fields. */
const FREE_MAPS = /\.(nodeSelector|matchLabels|limits|requests|options)$/;

function* referencesIn(value: unknown, path: string): Generator<string> {
  const what = value ? REFERENCES.find(([pattern]) => pattern.test(path))?.[1] : undefined;
  if (what) yield `spec.template.spec${path}: a static pod cannot use ${what}; mount a hostPath or set the value here`;
  else if (typeof value === "object" && value && !FREE_MAPS.test(path))
    for (const [key, inner] of Object.entries(value))
      yield* referencesIn(inner, Array.isArray(value) ? `${path}[${key}]` : `${path}.${key}`);
}

/** What a Pod may have, and a static pod may not. */
export function staticProblems({ spec: { template } }: StaticPodSet): string[] {
  const bytes = Buffer.byteLength(JSON.stringify(template));
  if (bytes > MAX_BYTES) return [`spec.template: it has ${bytes} bytes, and the limit is ${MAX_BYTES}`];
  const { nodeName, restartPolicy = "Always" } = template.spec;
  return [
    ...referencesIn(template.spec, ""),
    ...(nodeName ? ["spec.template.spec.nodeName: choose the nodes with spec.nodeSelector"] : []),
    ...(restartPolicy === "Always" ? [] : ["spec.template.spec.restartPolicy: must be Always"]),
  ];
}

/** The API server gives a custom resource's keys in order, so equal templates have equal text. */
export const revisionOf = ({ spec }: StaticPodSet): string => digest(JSON.stringify(spec.template), 10);

export function podFor(set: StaticPodSet, attempt: string) {
  const { name } = set.metadata;
  const { metadata, spec } = set.spec.template;
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: {
      name,
      namespace: set.spec.namespace,
      labels: { ...metadata?.labels, [SET_LABEL]: name },
      annotations: { ...metadata?.annotations, [ATTEMPT_ANNOTATION]: attempt },
    },
    spec,
  };
}

/** Why the API server would refuse the mirror pod, without which no node's result could be seen. Makes nothing. */
export async function mirrorRefusal(client: Client, set: StaticPodSet): Promise<string | undefined> {
  const { metadata, spec, ...type } = podFor(set, "dry-run");
  const annotations = { ...metadata.annotations, [MIRROR_ANNOTATION]: "dry-run" };
  const body = {
    ...type,
    metadata: { ...metadata, name: `${metadata.name}-berth-dry-run`, annotations },
    spec: { ...spec, nodeName: "berth-dry-run" },
  };
  try {
    const query = { dryRun: "All", fieldValidation: "Strict" };
    await client.request("POST", `/api/v1/namespaces/${metadata.namespace}/pods`, { query, body });
    return undefined;
  } catch (error) {
    if (error instanceof ApiError && [400, 403, 404, 422].includes(error.code)) return error.message;
    throw error;
  }
}
