import { findCondition } from "#kube/conditions";
import { parseKey, qualify } from "#kube/object";
import type { Cluster } from "#sandbox/cluster";
import { eventually } from "#sandbox/eventually";
import { LOAD_BALANCER_CLASS, type LoadBalancer, LoadBalancers } from "#sites/load-balancer";

/** A Service of berth's class on port 80. `asks` are its annotations, without `berth.dev/`. */
export function loadBalancer(key: string, asks: { pool?: string; sites?: string }, spec: object = {}) {
  const annotations = Object.fromEntries(Object.entries(asks).map(([name, text]) => [`berth.dev/${name}`, text]));
  return {
    apiVersion: "v1",
    kind: "Service",
    metadata: { ...parseKey(qualify(key)), annotations },
    spec: { type: "LoadBalancer", loadBalancerClass: LOAD_BALANCER_CLASS, ports: [{ port: 80 }], ...spec },
  };
}

export const ingressOf = ({ status }: LoadBalancer): string[] =>
  (status?.loadBalancer?.ingress ?? []).flatMap(({ ip }) => ip ?? []);

/** Waits until a Service's Ready condition has this reason, and it lists so many addresses. */
export function settled(cluster: Cluster, key: string, reason = "Ready", count = 1) {
  return eventually(async () => {
    const service = await cluster.get(LoadBalancers, key);
    const [ready, addresses] = [findCondition(service, "berth.dev/Ready"), ingressOf(service)];
    if (ready?.reason === reason && addresses.length === count) return { addresses, message: ready.message };
    throw new Error(`${key} is not ${reason} with ${count} addresses: ${JSON.stringify(service.status)}`);
  });
}
