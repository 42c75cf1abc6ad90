import { HostedCluster } from "#api/hosted-kinds";
import { findCondition } from "#kube/conditions";
import { Daemon } from "#sandbox/daemon";
import { nextPort } from "#sandbox/ports";
import { useCluster } from "../../harness/cluster.js";
import { accountFrom, manifestsIn } from "../../harness/deploy.js";
import { program } from "../../harness/programs.js";

export const hostedCluster = (spec = {}, metadata = {}) => ({
  apiVersion: HostedCluster.apiVersion,
  kind: HostedCluster.kind,
  metadata: { name: "guest", ...metadata },
  spec,
});

/** A management and a guest cluster. The controller works in `default`, under the generated RBAC of each. */
export async function useHosted() {
  const [home, guest, bundle] = await Promise.all([
    useCluster({ audit: true, crds: false }),
    useCluster({ audit: true, crds: false, flags: ["--endpoint-reconciler-type=none"] }),
    program("berth-controller"),
  ]);
  const [homeAccount, guestAccount] = await Promise.all([
    accountFrom(home, "hosted/controller.yaml"),
    accountFrom(guest, "remote/hosted-cluster-guest.yaml"),
    home.apply(...manifestsIn("crds/hostedclusters.berth.dev.yaml")),
  ]);

  /** Later flags override earlier ones. */
  function startController(flags = [], account = homeAccount) {
    const command = [
      process.execPath,
      bundle,
      "--controllers=hosted-cluster",
      `--kubeconfig=${account.kubeconfig}`,
      `--target-kubeconfig=${guestAccount.kubeconfig}`,
      ...flags,
    ];
    const daemon = new Daemon("controller", account.user, home.network.host, `127.0.0.1:${nextPort()}`, command);
    home.daemons.push(daemon);
    return daemon.start().ready();
  }

  const conditionOf = async (type = "Configured", key = "guest") =>
    findCondition(await home.get(HostedCluster, key), type);

  return { home, guest, homeAccount, guestAccount, startController, conditionOf };
}
