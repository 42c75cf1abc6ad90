import { readFileSync } from "node:fs";
import { join } from "node:path";
import { HostedCluster } from "#api/hosted-kinds";
import { findCondition } from "#kube/conditions";
import { Daemon } from "#sandbox/daemon";
import { parseManifests } from "#sandbox/objects";
import { nextPort } from "#sandbox/ports";
import { ROOT } from "../../../scripts/bundle.js";
import { useCluster } from "../../harness/cluster.js";
import { program } from "../../harness/programs.js";

const manifestsIn = (file) => parseManifests(readFileSync(join(ROOT, "deploy", file), "utf8"));

/** Applies a file of deploy/ as `kubectl apply -n` would, and gives the identity of the account in it. */
export async function accountFrom(cluster, file, into = "default") {
  const objects = manifestsIn(file).map((it) => ({ ...it, metadata: { namespace: into, ...it.metadata } }));
  await cluster.apply(...objects);
  const { name, namespace } = objects.find(({ kind }) => kind === "ServiceAccount").metadata;
  const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${name}/token`;
  const { status } = await cluster.client.request("POST", path, { body: { spec: {} } });
  return {
    user: `system:serviceaccount:${namespace}:${name}`,
    token: status.token,
    kubeconfig: cluster.api.writeKubeconfig({ token: status.token, namespace }),
  };
}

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
