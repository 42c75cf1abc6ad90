import type { z } from "zod";
import type { Kind, KubeObject } from "#kube/object";
import { GROUP, VERSION } from "./kinds.js";
import type { controllerConfig } from "./schemas/bootstrap.js";

/** Either kind of config: a worker's fields are a subset of a controller's. */
export type K0sConfig = KubeObject & z.infer<typeof controllerConfig>;
export type K0sSpec = NonNullable<K0sConfig["spec"]>;
export type Provisioner = NonNullable<K0sSpec["provisioner"]>;
export type ContentSource = NonNullable<Provisioner["customUserDataRef"]>;

const named = <T extends KubeObject>(kind: string): Kind<T> => ({
  apiVersion: `${GROUP}/${VERSION}`,
  kind,
  plural: `${kind.toLowerCase()}s`,
  namespaced: true,
});

export const K0sWorkerConfig = named<K0sConfig>("K0sWorkerConfig");
export const K0sControllerConfig = named<K0sConfig>("K0sControllerConfig");
export const K0sWorkerConfigTemplate = named("K0sWorkerConfigTemplate");
export const K0sControllerConfigTemplate = named("K0sControllerConfigTemplate");

export const BOOTSTRAP_KINDS: Kind[] = [
  K0sWorkerConfig,
  K0sControllerConfig,
  K0sWorkerConfigTemplate,
  K0sControllerConfigTemplate,
];
