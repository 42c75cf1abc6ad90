import { X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import type { IncomingMessage } from "node:http";
import { pipeline } from "node:stream/promises";
import { createSecureContext, type SecureContext } from "node:tls";
import { ClusterInfo, clusterInfoRef, LOGS_SERVED, SYNCED } from "#fleet/kinds";
import { formatLogRequest } from "#fleet/log-request";
import { findCondition } from "#kube/conditions";
import { messageOf } from "#kube/errors";
import { parseKey } from "#kube/object";
import type { Invocation } from "../commands.js";
import { Failure } from "../failure.js";
import { printable } from "../output.js";
import { PROGRAM } from "../program.js";
import { dial, type LogServer } from "./dial.js";

const MAX_REFUSAL = 2000;
const NOT_LISTENING = new Set(["Off", "NoCA"]);

interface Flags {
  cert: string;
  key: string;
  address?: { host: string; port: number };
  container?: string;
  follow?: boolean;
  previous?: boolean;
  timestamps?: boolean;
  tail?: number;
  since?: number;
}

export async function run({ client, flags, args: [cluster = "", podKey = ""] }: Invocation<Flags>): Promise<void> {
  const info = await client.get(ClusterInfo, clusterInfoRef(cluster.toLowerCase()));
  if (!info) throw new Failure(`the hub has no cluster ${cluster}`, `\`${PROGRAM} fleet\` lists the clusters.`);
  const server = serverOf(info, flags.address);
  // The context's namespace is one of the hub's, and means nothing in the cluster.
  const { namespace = flags.namespace || "default", name: pod } = parseKey(podKey);
  const { container, follow, previous, timestamps, tail: tailLines, since: sinceSeconds } = flags;
  const query = { follow, previous, timestamps, tailLines, sinceSeconds };
  const path = formatLogRequest({ namespace, pod, container, query });
  const response = await dial(server, contextFor(flags, server.certificate), path);
  if (response.statusCode !== 200)
    throw new Error(`${cluster} answers ${response.statusCode}: ${await refusal(response)}`);
  try {
    if (process.stdout.isTTY) await pipeline(response.setEncoding("utf8"), tamed, process.stdout, { end: false });
    else await pipeline(response, process.stdout, { end: false });
  } catch (error) {
    const { code, syscall } = error as NodeJS.ErrnoException;
    if (code === "EPIPE") return;
    if (syscall === "write") throw error;
    throw new Failure("the log broke off before its end", "Run the command again, perhaps with --since.");
  }
}

function serverOf(info: ClusterInfo, address: Flags["address"]): LogServer {
  const { loggingEndpoint: { ip, hostname } = {}, loggingPort, loggingCertificate } = info.status ?? {};
  const { name } = info.metadata;
  const served = findCondition(info, LOGS_SERVED);
  if (!served || !loggingCertificate || NOT_LISTENING.has(served.reason))
    throw new Failure(`${name} serves no logs`, served?.message ?? "It has never reported to the hub.");
  const { host, port } = address ?? { host: ip || hostname, port: loggingPort?.port };
  if (!host || !port) throw new Failure(`${name} has no logging endpoint`, findCondition(info, SYNCED)?.message ?? "");
  try {
    return { host, port, hostname, certificate: new X509Certificate(loggingCertificate) };
  } catch {
    throw new Error(`status.loggingCertificate of ${name} is not a PEM certificate`);
  }
}

function contextFor({ cert, key }: Flags, server: X509Certificate): SecureContext {
  try {
    const own = { cert: readFileSync(cert), key: readFileSync(key) };
    // The server's certificate is the anchor itself, whoever issued it.
    return createSecureContext({ ...own, ca: server.toString(), allowPartialTrustChain: true });
  } catch (error) {
    throw new Failure(
      `cannot use --cert and --key: ${messageOf(error)}`,
      "Give the files of a PEM certificate and of the key that goes with it.",
    );
  }
}

async function refusal(response: IncomingMessage): Promise<string> {
  let text = "";
  for await (const piece of response.setEncoding("utf8")) if ((text += piece).length > MAX_REFUSAL) break;
  return text.slice(0, MAX_REFUSAL).trim();
}

/** Keeps lines and tabs, and spells out the rest of what a terminal would obey. */
async function* tamed(pieces: AsyncIterable<string>): AsyncGenerator<string> {
  for await (const piece of pieces) yield piece.replaceAll("\r\n", "\n").replace(/[^\n\t]+/g, printable);
}
