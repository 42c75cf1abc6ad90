import { readFileSync } from "node:fs";
import { join } from "node:path";
import { type Administered, type Identity, issueIdentity } from "#sandbox/identities";
import { applyObjects, type Manifest, parseManifests } from "#sandbox/objects";
import { ROOT } from "../../scripts/bundle.js";

export const DEPLOY = join(ROOT, "deploy");

/** The objects in a file of deploy/. */
export const manifestsIn = (file: string): Manifest[] => parseManifests(readFileSync(join(DEPLOY, file), "utf8"));

/** Applies a file of deploy/ as `kubectl apply -n` would, and gives the identity of the account in it. */
export async function accountFrom(cluster: Administered, file: string, namespace = "default"): Promise<Identity> {
  const objects = manifestsIn(file).map((object) => ({ ...object, metadata: { namespace, ...object.metadata } }));
  await applyObjects(cluster.client, objects);
  return issueIdentity(cluster, objects.find(({ kind }) => kind === "ServiceAccount")!.metadata);
}
