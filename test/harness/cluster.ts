import { beforeEach } from "vitest";
import type { ApiServer, AuditedRequest } from "#sandbox/api-server";
import { Cluster, type ClusterOptions } from "#sandbox/cluster";
import { DEPLOY } from "./deploy.js";
import { program } from "./programs.js";

const LOG_LINES = 60;
const WRITES = new Set(["create", "update", "patch", "delete", "deletecollection"]);

/**
 * One cluster for a test file: `const cluster = await useCluster()` at its top. It ends with the file. A test that
 * fails prints the logs of the controllers and agents. For a clean slate, add `beforeEach(() => cluster.reset())`.
 */
export async function useCluster(options: Omit<ClusterOptions, "deployFolder" | "bundle"> = {}): Promise<Cluster> {
  const cluster = await Cluster.start({ ...options, deployFolder: DEPLOY, bundle: program });
  beforeEach(({ onTestFailed }) => {
    onTestFailed(() => {
      for (const { name, logs } of cluster.daemons) {
        console.error(`--- ${name} ---\n${logs.split("\n").slice(-LOG_LINES).join("\n")}`);
      }
    });
  });
  return cluster;
}

/** Every write that these programs have tried so far. The cluster needs `audit: true`. */
export function writesBy(api: ApiServer, ...programs: { user: string }[]): AuditedRequest[] {
  const users = new Set(programs.map(({ user }) => user));
  return api.requests().filter(({ verb, user }) => WRITES.has(verb) && users.has(user.username));
}

/** By the request's own time: the audit log gets its line only after the client has the answer. */
export const receivedAfter = (time: number, requests: AuditedRequest[]): AuditedRequest[] =>
  requests.filter(({ requestReceivedTimestamp }) => Date.parse(requestReceivedTimestamp) > time);
