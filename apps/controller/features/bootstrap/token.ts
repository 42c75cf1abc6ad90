import { randomInt } from "node:crypto";
import { gzipSync } from "node:zlib";
import { stringify } from "yaml";
import type { Client } from "#kube/client";
import { timestamp } from "#kube/conditions";
import { ApiError } from "#kube/errors";
import { Secret } from "#kube/kinds";
import { encode, textOf, toBase64 } from "#kube/secret-data";
import { Blocked } from "./blocked.js";
import { createOrGet } from "./secrets.js";

export type Role = "worker" | "controller";

const ALPHABET = "abcdefghijklmnopqrstuvwxyz0123456789";
const USAGES: Record<Role, Record<string, string>> = {
  worker: {
    "usage-bootstrap-authentication": "true",
    "usage-bootstrap-api-auth": "true",
    "usage-bootstrap-api-worker-calls": "true",
  },
  controller: {
    "usage-bootstrap-authentication": "false",
    "usage-bootstrap-api-auth": "true",
    "usage-bootstrap-signing": "false",
    "usage-controller-join": "true",
  },
};

const draw = (length: number) => Array.from({ length }, () => ALPHABET[randomInt(ALPHABET.length)]).join("");

/** A bootstrap token, as `id.secret`. */
export const newToken = (): string => `${draw(6)}.${draw(16)}`;

export const serverUrl = (host: string, port: number): string =>
  `https://${host.includes(":") && !host.startsWith("[") ? `[${host}]` : host}:${port}`;

/** What `k0s install --token-file` reads. k0s takes the role from the user's name. */
export function joinToken(role: Role, token: string, server: string, ca: string): string {
  const user = role === "worker" ? "kubelet-bootstrap" : "controller-bootstrap";
  const kubeconfig = {
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name: "k0s", cluster: { server, "certificate-authority-data": toBase64(ca) } }],
    contexts: [{ name: "k0s", context: { cluster: "k0s", user } }],
    "current-context": "k0s",
    users: [{ name: user, user: { token } }],
  };
  return gzipSync(stringify(kubeconfig, { lineWidth: 0, version: "1.1" })).toString("base64");
}

export interface Grant {
  role: Role;
  token: string;
  description: string;
  expires: number;
}

/** Makes the workload cluster accept the token until `expires`. False if another token has its ID. */
export async function grant(workload: Client, { role, token, description, expires }: Grant): Promise<boolean> {
  const [id = "", secret = ""] = token.split(".");
  const expiration = timestamp(expires);
  try {
    const stored = await createOrGet(workload, {
      metadata: { namespace: "kube-system", name: `bootstrap-token-${id}` },
      type: "bootstrap.kubernetes.io/token",
      data: encode({ "token-id": id, "token-secret": secret, description, expiration, ...USAGES[role] }),
    });
    if (textOf(stored, "token-secret") !== secret) return false;
    if (textOf(stored, "expiration") < expiration)
      await workload.replace(Secret, { ...stored, data: { ...stored.data, ...encode({ expiration }) } });
    return true;
  } catch (error) {
    // The answer itself could quote the token.
    if (!(error instanceof ApiError) || error.code === 409) throw error;
    throw new Blocked(
      `The workload cluster refuses the join token with status ${error.code}. ` +
        "Its kubeconfig must be able to get, create and update Secrets in kube-system.",
    );
  }
}
