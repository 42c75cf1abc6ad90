import { ApiError, isConflict } from "#kube/errors";
import { EndpointSlice, Service } from "#kube/networking";
import { type KubeObject, keyOf } from "#kube/object";
import { containsJson } from "#kube/same";
import { type Context, defineFeature, type Watch } from "#runtime/feature";
import { writeShare } from "#runtime/status";
import { SITE_LABEL, Site } from "#sites/kinds";
import { membersService } from "#sites/members";
import { elect } from "./elect.js";
import { GATEWAY_LABEL, published, serviceNameOf } from "./publish.js";

const OwnService: Watch<Service> = { ...Service, local: true, labelSelector: GATEWAY_LABEL };
const OwnSlice: Watch<EndpointSlice> = { ...EndpointSlice, local: true, labelSelector: GATEWAY_LABEL };
const SETTLE_MS = 100;

export const gateway = defineFeature({
  name: "gateway",
  aliases: ["gateway-pickup", "gateway-internal-service", "gateway-public-service"].flatMap((name) => [
    name.replaceAll("-", ""),
    `${name}-controller`,
  ]),
  description: "Elects each Site's gateway nodes, and publishes them as a Service",
  privileged: true,
  workers: 4,
  services: [membersService],
  watches: [Site, OwnService, OwnSlice],
  permissions: [
    { kind: Site, subresource: "status", verbs: ["patch"] },
    { kind: Service, local: true, verbs: ["create", "patch", "delete"] },
    { kind: EndpointSlice, local: true, verbs: ["create", "patch", "delete"] },
  ],
  start(context) {
    const members = context.use(membersService);
    const queue = context.queue(async (name) => {
      const site = context.cache(Site).get(name);
      const election = site?.spec?.gateway && elect(site, members.of(name));
      const objects = election && published(site, election.gateways, context.namespace);
      const key = keyOf({ namespace: context.namespace, name: serviceNameOf(name) });
      const refusal = await Promise.all([
        keep(OwnService, key, objects?.service, context),
        keep(OwnSlice, key, objects?.slice, context),
      ]).then(
        () => undefined,
        (error) => {
          if (error instanceof ApiError && !isConflict(error)) return error;
          throw error;
        },
      );
      if (site) {
        const GatewayReady = refusal
          ? { ok: false, reason: "ServiceRefused", message: `Cannot publish the Service ${key}: ${refusal.message}` }
          : election?.verdict;
        const gateways = election?.gateways.length ? election.gateways : undefined;
        await writeShare(context, Site, site, {
          manager: "berth-gateway",
          fields: { gateways },
          verdicts: { GatewayReady },
        });
      }
      if (refusal) throw refusal;
    });

    members.onChange((name) => context.cache(Site).get(name)?.spec?.gateway && queue.addAfter(name, SETTLE_MS));
    context.on(Site, (name) => queue.add(name));
    for (const watch of [OwnService, OwnSlice] as Watch[]) {
      context.on(watch, (_key, now, before) => queue.add((now ?? before)?.metadata.labels?.[SITE_LABEL] ?? ""));
    }
  },
});

async function keep<T extends KubeObject>(
  watch: Watch<T>,
  key: string,
  wanted: T | undefined,
  { cache, client }: Context,
): Promise<void> {
  const stored = cache(watch).get(key);
  if (!wanted) return stored && client.delete(watch, stored.metadata);
  if (!containsJson(stored, wanted)) await client.apply(watch, wanted);
}
