import type { SiteWorkload } from "#sites/workload";

type Spec = SiteWorkload["spec"];

/** The least that a Deployment's or a StatefulSet's spec needs in a SiteWorkload. */
export const podsOf = (image: string) => ({ template: { spec: { containers: [{ name: "main", image }] } } });

export const workload = (name: string, siteSelector: Spec["siteSelector"], spec?: Partial<Spec>): SiteWorkload => ({
  metadata: { namespace: "default", name },
  spec: { siteSelector, deployment: podsOf("app:1"), ...spec },
});
