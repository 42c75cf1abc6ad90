import { groupOf } from "#kube/object";
import type { Feature } from "#runtime/feature";
import { VERSION } from "#runtime/version";
import { installation } from "./manifests.js";
import { render } from "./template.js";
import { chartValues } from "./values.js";

type Component = { metadata: { labels?: object } };

/** One that is off by default would not run here, so it gets no permissions. */
const servesClusterApi = ({ watches, offByDefault }: Feature) =>
  !offByDefault && watches.some((kind) => groupOf(kind).endsWith("cluster.x-k8s.io"));

/** deploy/clusterctl: all of berth as one provider, with its Cluster API controllers on. */
export function clusterctl(): Record<string, string> {
  const { controllers } = chartValues.parse({});
  const files = installation((feature) => controllers[feature.name] === true || servesClusterApi(feature), "manager");
  const components = (Object.values(files).flat() as Component[]).map((object) => ({
    ...object,
    metadata: {
      ...object.metadata,
      labels: { ...object.metadata.labels, "cluster.x-k8s.io/provider": "bootstrap-berth" },
    },
  }));
  const [major = 0, minor = 0] = VERSION.split(".").map(Number);
  // clusterctl looks up the installed series too when it upgrades.
  const releaseSeries = Array.from({ length: minor + 1 }, (_, each) => ({ major, minor: each, contract: "v1beta2" }));
  return {
    "bootstrap-components.yaml": render(components),
    "metadata.yaml": render([{ apiVersion: "clusterctl.cluster.x-k8s.io/v1alpha3", kind: "Metadata", releaseSeries }]),
  };
}
