import { messageOf } from "#kube/errors";
import { Service } from "#kube/networking";
import type { Kind, KubeObject } from "#kube/object";
import { OwnCluster } from "../kinds.js";
import type { Hosting } from "../part.js";

const ALLOW_LABEL = "berth.dev/allow-guest-webhooks";

export interface WebhookConfiguration extends KubeObject {
  webhooks?: { clientConfig?: { url?: string; service?: object } }[];
}

const configuration = (kind: string): Kind<WebhookConfiguration> => ({
  apiVersion: "admissionregistration.k8s.io/v1",
  kind,
  plural: `${kind.toLowerCase()}s`,
  namespaced: false,
  trim: ({ metadata: { name, uid, resourceVersion }, webhooks }) => ({
    metadata: { name, uid, resourceVersion },
    webhooks: webhooks?.map(({ clientConfig }) => ({ clientConfig: { url: clientConfig?.url } })),
  }),
});

export const ValidatingWebhooks = configuration("ValidatingWebhookConfiguration");
export const WEBHOOK_KINDS = [ValidatingWebhooks, configuration("MutatingWebhookConfiguration")];
export const OwnService = { ...Service, local: true };

/** The guest's API server runs beside these Services, so a webhook's URL would let the guest's users call them. */
export function forbiddenService({ webhooks }: Partial<WebhookConfiguration>, services: Service[]): string | undefined {
  const hosts = (Array.isArray(webhooks) ? webhooks : [])
    .map((webhook) => webhook?.clientConfig?.url ?? "")
    .filter((url) => URL.canParse(url))
    .map((url) => new URL(url).hostname.replace(/^\[|[\].]$/g, ""));
  return services.find(({ metadata: { name, namespace, labels }, spec }) => {
    const names = [name, `${name}.${namespace}`, ...(spec?.clusterIPs ?? [])];
    const isCalled = (host: string) => names.includes(host) || `.${host}.`.includes(`.${name}.${namespace}.svc.`);
    return labels?.[ALLOW_LABEL] !== "true" && hosts.some(isCalled);
  })?.metadata.name;
}

/** Deletes the guest's webhook configurations that call the control plane's Services. */
export function guardWebhooks({ context, guest, active, onChange, report }: Hosting): void {
  for (const kind of WEBHOOK_KINDS) {
    const configurations = guest.cache(kind);
    const queue = context.queue(async (name) => {
      const cluster = active();
      const object = configurations.get(name);
      const service = object && forbiddenService(object, [...context.cache(OwnService).values()]);
      const subject = `${kind.kind} ${name}`;
      if (!cluster || !service) return report(subject);
      const why = `it calls the Service ${service}, which has no label ${ALLOW_LABEL}=true`;
      await guest.client.delete(kind, object.metadata).catch((error) => {
        report(subject, `${why}, but cannot be deleted: ${messageOf(error)}`);
        throw error;
      });
      context.events.warn(OwnCluster, cluster.metadata, "WebhookDeleted", `deleted the guest's ${subject}: ${why}`);
    }, `hosted-${kind.plural}`);
    const reviewAll = () => {
      for (const { metadata } of configurations.values()) queue.add(metadata.name);
    };
    configurations.onChange((name) => queue.add(name));
    context.on(OwnService, reviewAll);
    onChange(reviewAll);
  }
}
