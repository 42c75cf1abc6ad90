// The dry run's side of the API server. It only reads.
import { setMaxListeners } from "node:events";
import { Client } from "#kube/client";
import { Connection, NoKubeconfigError } from "#kube/connection";
import { ApiError, hasCode, messageOf } from "#kube/errors";
import { aborted, namespaceOf } from "#runtime/daemon";
import { type AgentOptions, commandLine } from "../flags.js";
import { agentNeeds } from "../needs.js";
import { missingPermissions, whoAmI } from "./permissions.js";
import { PoolReader, type Subject } from "./pools.js";
import { type ApiReport, type Finding, note, problem, unchecked } from "./report.js";

export interface ClusterView {
  api: ApiReport;
  pools: Subject[];
  findings: Finding[];
}

/** Gives what it has learnt when the time is up. */
export async function readCluster(options: AgentOptions, patienceMs: number): Promise<ClusterView> {
  const view: ClusterView = { api: { reachable: false }, pools: [], findings: [] };
  let connection: Connection;
  try {
    connection = Connection.load(options);
  } catch (error) {
    return { ...view, findings: [withoutCluster(error, options)] };
  }
  const server = connection.server.origin;
  view.api.server = server;
  const stop = new AbortController();
  setMaxListeners(Infinity, stop.signal);
  const timer = setTimeout(() => stop.abort(), patienceMs);
  const client = new Client(connection, { name: commandLine.name, signal: stop.signal });
  // A credential plugin does not heed the signal.
  const late = aborted(stop.signal).then(() => {
    throw new Error(`no answer from the API server at ${server} in ${(patienceMs / 1000).toFixed(1)} s`);
  });
  const failure = await Promise.race([late, fill(view, client, options)]).then(() => [], apiFailure);
  clearTimeout(timer);
  return { api: { ...view.api }, pools: [...view.pools], findings: [...view.findings, ...failure] };
}

async function fill({ api, pools, findings }: ClusterView, client: Client, options: AgentOptions): Promise<void> {
  api.user = await whoAmI(client).catch((error) => {
    if (!(error instanceof ApiError) || hasCode(error, 401)) throw error;
    return undefined;
  });
  api.reachable = true;
  const missing = await missingPermissions(client, agentNeeds, namespaceOf(options, client.connection));
  api.missingPermissions = missing;
  if (missing.length > 0) {
    const message = `${api.user ?? "This user"} may not ${missing.join(", ")}. An agent needs all of these: grant them, or check with the agent's own account.`;
    findings.push(problem("MissingPermission", message));
  }
  pools.push(...(await new PoolReader(client, options, findings).read()));
}

function withoutCluster(error: unknown, { nic, ippoolRef }: AgentOptions): Finding {
  if (!(error instanceof NoKubeconfigError)) return unchecked("BadKubeconfig", messageOf(error));
  if (nic && !ippoolRef) return note("NoCluster", "There is no kubeconfig, so only the host and the wire are checked.");
  return unchecked("NoCluster", `${error.message}. To check only the host and the wire, pass --nic alone.`);
}

function apiFailure(error: unknown): Finding[] {
  const cause = messageOf(error);
  return [
    error instanceof ApiError
      ? unchecked("APIRefused", `The API server answered: ${cause}. Check the kubeconfig's credentials.`)
      : unchecked("APIUnreachable", `${cause}. Check the kubeconfig's server, and this node's route to it.`),
  ];
}
