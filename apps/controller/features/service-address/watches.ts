import { EndpointSlice, SERVICE_NAME_LABEL } from "#kube/networking";
import { pickKeys } from "#kube/object";
import type { Watch } from "#runtime/feature";
import type { LoadBalancer } from "#sites/load-balancer";

/** Listed only once a Service has `externalTrafficPolicy: Local`. */
export const Slices: Watch<EndpointSlice> = {
  ...EndpointSlice,
  labelSelector: `${SERVICE_NAME_LABEL},!service.kubernetes.io/headless`,
  lazy: true,
  trim: ({ metadata: { name, namespace, resourceVersion, labels }, addressType, endpoints }) => ({
    metadata: { name, namespace, resourceVersion, labels: pickKeys(labels, (key) => key === SERVICE_NAME_LABEL) },
    addressType,
    endpoints: endpoints?.map(({ nodeName, conditions }) => ({
      addresses: [],
      nodeName,
      conditions: { ready: conditions?.ready },
    })),
  }),
};

export const isLocal = (service: LoadBalancer | undefined): boolean => service?.spec?.externalTrafficPolicy === "Local";
