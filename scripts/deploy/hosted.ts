import { needsOf } from "#runtime/feature";
import { managerNeeds } from "#runtime/manager";
import { hostedCluster } from "../../apps/controller/features/hosted-cluster/feature.js";
import { controller } from "./controller.js";
import { accountAbroad } from "./rbac.js";
import { render } from "./template.js";
import { chartValues } from "./values.js";

const NAME = "berth-hosted-cluster";
const FOLDER = "/etc/berth/guest";

/** deploy/hosted: a controller for one HostedCluster, with no rights outside the namespace that it is applied in. */
export function hostedOperator(): Record<string, string> {
  const values = chartValues.parse({});
  const { watches, permissions } = needsOf(hostedCluster);
  const own = managerNeeds.permissions.map((permission) => ({ ...permission, local: true }));
  const workload = controller(
    { name: NAME, component: "hosted-cluster" },
    [`--controllers=${hostedCluster.name}`, `--target-kubeconfig=${FOLDER}/value`],
    {
      ...values,
      ...values.controller,
      replicas: 1,
      priorityClassName: "",
      tolerations: [],
      volumes: [{ name: "guest", secret: { secretName: "berth-guest-kubeconfig" } }],
      volumeMounts: [{ name: "guest", mountPath: FOLDER, readOnly: true }],
    },
  );
  return {
    "controller.yaml": render([
      ...accountAbroad(NAME, { watches, permissions: [...own, ...permissions] }),
      ...workload,
    ]),
  };
}
