import { isOurs, LOAD_BALANCER_CLASS, type LoadBalancer } from "#sites/load-balancer";
import { POOL_ANNOTATION, SITES_ANNOTATION } from "#sites/service-slots";

export const WRONG_CLASS = `berth serves only spec.loadBalancerClass: ${LOAD_BALANCER_CLASS}. That field cannot be edited, so delete the Service and create it again.`;

/** Meant for berth, but its class is missing or misspelt. One that names another's class is that one's. */
export function hasWrongClass(service: LoadBalancer): boolean {
  const { metadata, spec } = service;
  if (spec?.type !== "LoadBalancer" || isOurs(service)) return false;
  if (spec.loadBalancerClass) return /^berth\b/i.test(spec.loadBalancerClass);
  return [POOL_ANNOTATION, SITES_ANNOTATION].some((key) => metadata.annotations?.[key]);
}
