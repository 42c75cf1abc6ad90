import { GROUP } from "#api/kinds";
import type { Condition } from "#kube/conditions";
import { Service } from "#kube/networking";
import { type Kind, type KubeObject, pickKeys } from "#kube/object";

export const LOAD_BALANCER_CLASS = "berth.dev/l2";
export const READY_CONDITION = "berth.dev/Ready";

/** The fields that berth reads of a Service. */
export interface LoadBalancer extends KubeObject {
  spec?: {
    type?: string;
    loadBalancerClass?: string;
    loadBalancerIP?: string;
    externalTrafficPolicy?: string;
    ipFamilies?: string[];
  };
  status?: { loadBalancer?: { ingress?: { ip?: string }[] }; conditions?: Condition[] };
}

export const isOurs = ({ spec }: LoadBalancer): boolean =>
  spec?.type === "LoadBalancer" && spec.loadBalancerClass === LOAD_BALANCER_CLASS;

/** Of every class: the API server cannot select by that. */
export const LoadBalancers: Kind<LoadBalancer> & { fieldSelector: string } = {
  ...Service,
  fieldSelector: "spec.type=LoadBalancer",
  trim: ({
    metadata: { name, namespace, uid, resourceVersion, creationTimestamp, annotations },
    spec = {},
    status,
  }) => {
    const { type, loadBalancerClass, loadBalancerIP, externalTrafficPolicy, ipFamilies } = spec;
    const own = pickKeys(annotations, (key) => key.startsWith(GROUP));
    return {
      metadata: { name, namespace, uid, resourceVersion, creationTimestamp, annotations: own },
      spec: { type, loadBalancerClass, loadBalancerIP, externalTrafficPolicy, ipFamilies },
      status,
    };
  },
};
