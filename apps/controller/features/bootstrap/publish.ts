import { createHash } from "node:crypto";
import { CLUSTER_NAME_LABEL } from "#capi/kinds";
import { Secret } from "#kube/kinds";
import { controllerOf, keyOf, ownedBy } from "#kube/object";
import { encode, textOf } from "#kube/secret-data";
import { workloadClusters } from "#remote/workload-clusters";
import type { Context } from "#runtime/feature";
import { Blocked } from "./blocked.js";
import { render } from "./render.js";
import { SECRET_TYPE } from "./secrets.js";
import { isPublished, type Subject } from "./subject.js";
import { grant, newToken } from "./token.js";

/** A hash of what the data was made from. */
const INPUTS = "berth.dev/inputs";
/** When the token in the data was drawn. */
const ISSUED = "berth.dev/token-issued";

const issuedAt = (secret: Secret | undefined) => Date.parse(secret?.metadata.annotations?.[ISSUED] ?? "") || 0;

/** The config's Secret, made or brought up to date. A Machine's never changes once it is published. */
async function dataSecret(context: Context, subject: Subject, lifeMs: number, now: number): Promise<Secret> {
  const { client } = context;
  const { kind, config, cluster, machine, ownerVersion } = subject;
  const { name, namespace, uid } = config.metadata;
  const stored = await client.get(Secret, { name, namespace });
  if (stored && controllerOf(stored)?.uid !== uid)
    throw new Blocked(`The Secret ${name} exists and does not belong to this ${kind.kind}. Rename one of the two.`);

  const inputs = createHash("sha256")
    .update(JSON.stringify([config.spec, ownerVersion, cluster.spec?.controlPlaneEndpoint]))
    .digest("hex");
  const rotate = !machine && now >= issuedAt(stored) + lifeMs / 2;
  const isCurrent = !rotate && stored?.metadata.annotations?.[INPUTS] === inputs;
  if (stored && (isCurrent || (machine && isPublished(subject)))) return stored;

  const kept = rotate ? "" : textOf(stored, "token");
  const data = encode(await render(context, subject, kept || newToken()));
  const extra = config.spec?.secretMetadata;
  const secret: Secret = {
    metadata: {
      ...stored?.metadata,
      name,
      namespace,
      labels: {
        ...stored?.metadata.labels,
        ...extra?.labels,
        [CLUSTER_NAME_LABEL]: cluster.metadata.name,
        "app.kubernetes.io/component": "bootstrap",
      },
      annotations: {
        ...stored?.metadata.annotations,
        ...extra?.annotations,
        [INPUTS]: inputs,
        [ISSUED]: new Date(kept ? issuedAt(stored) : now).toISOString(),
      },
      ownerReferences: stored?.metadata.ownerReferences ?? ownedBy(kind, config),
    },
    type: SECRET_TYPE,
    data,
  };
  return stored ? client.replace(Secret, secret) : client.create(Secret, secret);
}

/**
 * Writes the data, then makes its token valid, and gives the time at which that ends. In this order no token exists
 * that is not on record: a retry, or a second controller, finds the same one in the Secret.
 */
export async function publish(context: Context, subject: Subject, lifeMs: number): Promise<number | undefined> {
  const { kind, role, config, cluster, machine } = subject;
  const now = Date.now();
  const secret = await dataSecret(context, subject, lifeMs, now);
  const token = textOf(secret, "token");
  if (!token) return undefined;

  // A pool's token is replaced and never extended, since every replica has seen it.
  const expires = Math.ceil(((machine ? now : issuedAt(secret)) + lifeMs) / 1000) * 1000;
  const description = `berth: ${kind.kind} ${keyOf(config.metadata)}`;
  const workload = context.use(workloadClusters).of(cluster.metadata).client;
  if (await grant(workload, { role, token, description, expires })) return expires;
  throw new Blocked(`Another token has this one's ID. Delete the Secret ${secret.metadata.name} to draw a new one.`);
}
