import { ConfigMap, Node } from "#kube/kinds";
import { keyOf } from "#kube/object";
import { defineFeature, type Watch } from "#runtime/feature";
import { presetFlag } from "#runtime/flags";
import { addressOf, Site } from "#sites/kinds";
import { hostsFile } from "./hosts.js";

const name = "berth-hosts";
const Hosts: Watch<ConfigMap> = { ...ConfigMap, name };
/** The whole file is written for any change, and CoreDNS takes longer than this to see it. */
const SETTLE_MS = 1000;

export const siteHosts = defineFeature({
  name: "site-hosts",
  aliases: ["gatewaydns", "gateway-dns-controller"],
  description: "Publishes node and site names as a hosts file, once there is a Site",
  privileged: true,
  workers: 1,
  flags: {
    hostsNamespace: presetFlag<string>("name", `Where the ConfigMap ${name} goes, for CoreDNS to mount`, "kube-system"),
  },
  watches: [Site, Node, Hosts],
  permissions: [{ kind: ConfigMap, name, verbs: ["create", "patch"] }],
  start(context, { hostsNamespace: namespace }) {
    const { cache } = context;
    const key = keyOf({ namespace, name });
    const queue = context.queue(async () => {
      const stored = cache(Hosts).get(key);
      // Once it exists it is kept true, since CoreDNS may be mounting it.
      if (!stored && cache(Site).size === 0) return;
      const hosts = hostsFile(cache(Node).values(), cache(Site).values());
      if (hosts !== stored?.data?.hosts)
        await context.client.apply(ConfigMap, { metadata: { namespace, name }, data: { hosts } });
    });
    const refresh = () => queue.addAfter(key, SETTLE_MS);
    context.on(Site, refresh);
    context.on(Hosts, refresh);
    context.on(Node, (_name, now, before) => (now && addressOf(now)) !== (before && addressOf(before)) && refresh());
  },
});
