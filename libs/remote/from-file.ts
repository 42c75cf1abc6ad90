import { readFile } from "node:fs/promises";
import { Connection } from "#kube/connection";
import type { Context } from "#runtime/feature";
import { RemoteCluster } from "./remote-cluster.js";

/** Longer than a check can take, so that a slow first answer is not reported as an outage. */
const PATIENCE_MS = 10_000;

/** The cluster of a kubeconfig that a flag names, for one term. The file may appear late, and may be replaced. */
export function clusterFromFile({ client, log, signal }: Context, kubeconfig: string, name: string): RemoteCluster {
  let last: { text: string; connection: Connection } | undefined;
  const connect = async () => {
    const text = await readFile(kubeconfig, "utf8");
    if (last?.text !== text) last = { text, connection: Connection.load({ kubeconfig }) };
    return last.connection;
  };
  const remote = new RemoteCluster({
    name,
    connect,
    patienceMs: PATIENCE_MS,
    home: client,
    log: log.child({ cluster: name }),
  });
  signal.addEventListener("abort", () => void remote.close());
  return remote;
}
