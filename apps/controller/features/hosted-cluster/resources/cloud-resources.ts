import type { V1PersistentVolumeSpec, V1PodSpec } from "@kubernetes/client-node";
import pMap from "p-map";
import type { Client } from "#kube/client";
import { messageOf } from "#kube/errors";
import { Service } from "#kube/networking";
import { type Kind, type KubeObject, keyOf } from "#kube/object";
import { ValidatingWebhooks } from "./webhooks.js";

const core = <Spec>(kind: string, namespaced: boolean): Kind<KubeObject & { spec: Spec }> => ({
  apiVersion: "v1",
  kind,
  plural: `${kind.toLowerCase()}s`,
  namespaced,
});

const Pod = core<V1PodSpec>("Pod", true);
const Claim = core<object>("PersistentVolumeClaim", true);
const Volume = core<V1PersistentVolumeSpec>("PersistentVolume", false);

export const BLOCK = { name: "berth-clean-up" };

/** Its Service does not exist, so it refuses all that it is asked about. */
const block = {
  metadata: BLOCK,
  webhooks: [
    {
      name: "cluster-is-being-deleted.berth.dev",
      admissionReviewVersions: ["v1"],
      sideEffects: "None",
      failurePolicy: "Fail",
      timeoutSeconds: 1,
      clientConfig: { service: { namespace: "kube-system", name: "berth-refuses-all" } },
      rules: [
        {
          operations: ["CREATE"],
          apiGroups: [""],
          apiVersions: ["v1"],
          resources: [Pod, Service, Claim, Volume].map(({ plural }) => plural),
        },
      ],
    },
  ],
};

/** Stops the guest from making what is being deleted. True if that was so already. */
export async function blockCreation(client: Client): Promise<boolean> {
  if (await client.get(ValidatingWebhooks, BLOCK)) return true;
  await client.apply(ValidatingWebhooks, block);
  return false;
}

/** Deletes what holds load balancers and disks. Names what is not gone yet, and what could not be deleted. */
export async function destroyCloudResources(client: Client): Promise<{ remaining: string[]; errors: string[] }> {
  const remaining: string[] = [];
  const errors: string[] = [];
  async function sweep<T extends KubeObject>(kind: Kind<T>, holds: (object: T) => unknown, shouldDelete = true) {
    for await (const { items } of client.pages(kind)) {
      const remove = async ({ metadata: { name, namespace, uid, deletionTimestamp } }: T) => {
        const subject = `${kind.kind} ${keyOf({ name, namespace })}`;
        remaining.push(subject);
        if (!shouldDelete || deletionTimestamp) return;
        await client
          .delete(kind, { name, namespace, uid })
          .catch((error) => errors.push(`${subject}: ${messageOf(error)}`));
      };
      await pMap(items.filter(holds), remove, { concurrency: 8 });
    }
  }
  await sweep(Service, ({ spec }) => spec?.type === "LoadBalancer");
  await sweep(Claim, () => true);
  await sweep(Pod, ({ spec }) => spec.volumes?.some((volume) => volume.persistentVolumeClaim ?? volume.ephemeral));
  // Their provisioner deletes them, with their disks. Nobody will ever delete one that is to be retained.
  await sweep(Volume, ({ spec }) => spec.persistentVolumeReclaimPolicy === "Delete", false);
  return { remaining: remaining.sort(), errors: errors.sort() };
}
