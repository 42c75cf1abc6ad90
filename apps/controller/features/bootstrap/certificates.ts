import type { Cluster } from "#capi/kinds";
import type { Client } from "#kube/client";
import { Secret } from "#kube/kinds";
import { textOf } from "#kube/secret-data";
import { Blocked } from "./blocked.js";
import type { File } from "./plan.js";
import { clusterSecret, clusterSecretRef, createOrGet } from "./secrets.js";

const PKI = "/var/lib/k0s/pki";
const PAIRS = [
  { suffix: "ca", certificate: "ca.crt", key: "ca.key" },
  { suffix: "etcd", certificate: "etcd/ca.crt", key: "etcd/ca.key" },
  { suffix: "proxy", certificate: "front-proxy-ca.crt", key: "front-proxy-ca.key" },
  { suffix: "sa", certificate: "sa.pub", key: "sa.key" },
];

function pem(secret: Secret, key: string): string {
  const text = textOf(secret, key);
  if (text.includes("-----BEGIN ")) return text;
  throw new Blocked(`The Secret ${secret.metadata.name} needs PEM in its key ${key}.`);
}

/** The CA that a joining machine trusts. It is never made here: a new one would not be the running cluster's. */
export async function clusterCa(client: Client, cluster: Cluster): Promise<string> {
  const ref = clusterSecretRef(cluster, "ca");
  const secret = await client.get(Secret, ref);
  if (!secret) throw new Blocked(`The Secret ${ref.name} is missing. Put the cluster's CA in its key tls.crt.`);
  return pem(secret, "tls.crt");
}

/** The first controller's files, from Secrets that are made if missing. Whoever creates one first decides it. */
export async function certificateFiles(client: Client, cluster: Cluster): Promise<File[]> {
  const files: File[] = [];
  // One at a time: the threads that make keys also resolve names.
  for (const { suffix, certificate, key } of PAIRS) {
    let secret = await client.get(Secret, clusterSecretRef(cluster, suffix));
    if (!secret) {
      const { generate } = await import("#pki/x509");
      secret = await createOrGet(client, clusterSecret(cluster, suffix, await generate(suffix !== "sa", Date.now())));
    }
    files.push(
      { path: `${PKI}/${certificate}`, mode: 0o644, content: pem(secret, "tls.crt") },
      { path: `${PKI}/${key}`, mode: 0o600, content: pem(secret, "tls.key") },
    );
  }
  return files;
}
