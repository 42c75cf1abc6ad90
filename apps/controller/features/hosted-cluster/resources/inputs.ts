import type { HostedCluster } from "#api/hosted-kinds";
import { messageOf } from "#kube/errors";
import { ConfigMap, Secret } from "#kube/kinds";
import type { Ref } from "#kube/object";
import { fromBase64 } from "#kube/secret-data";
import { certificatesIn } from "../certificates.js";
import { type Manifest, manifest } from "../keeper/wanted.js";

/** What the guest's objects are computed from: the HostedCluster, and what else is in its namespace. */
export interface Inputs {
  cluster: HostedCluster;
  configMap(this: void, name: string): ConfigMap | undefined;
  secret(this: void, name: string): Secret | undefined;
  image(this: void, component: string): string;
  /** The control-plane Service, if any, that this webhook configuration may not call but does. */
  forbiddenService(this: void, object: object): string | undefined;
}

export function required<T>(object: T | undefined, what: string): T {
  if (object === undefined) throw new Error(`${what} does not exist`);
  return object;
}

/** Only the contents: an annotation may hold an earlier value. */
export function copyOf(inputs: Inputs, kind: "Secret" | "ConfigMap", name: string, to: Ref): Manifest {
  if (kind === "Secret") {
    const { type, data } = required(inputs.secret(name), `the Secret ${name}`);
    return manifest(Secret, to, { type, data });
  }
  const { data, binaryData } = required(inputs.configMap(name), `the ConfigMap ${name}`);
  return manifest(ConfigMap, to, { data, binaryData });
}

export function authorityIn(inputs: Inputs, name: string): string {
  const configMap = inputs.configMap(name);
  const { data } = configMap ?? required(inputs.secret(name), `a ConfigMap or Secret ${name}`);
  const text = required(data?.["ca.crt"], `the key ca.crt of ${name}`);
  try {
    return certificatesIn(configMap ? text : fromBase64(text));
  } catch (error) {
    throw new Error(`the key ca.crt of ${name}: ${messageOf(error)}`);
  }
}
