import type { X509Certificate } from "node:crypto";
import type { IncomingMessage } from "node:http";
import { get } from "node:https";
import { isIP } from "node:net";
import type { SecureContext } from "node:tls";
import { hostPort } from "#fleet/host-port";
import { messageOf } from "#kube/errors";
import { Failure } from "../failure.js";

/** Longer than the server itself waits for its API server. */
const PATIENCE_MS = 20_000;

export interface LogServer {
  host: string;
  port: number;
  /** The name by which an Ingress or a Route finds it. */
  hostname?: string;
  /** The only one accepted. */
  certificate: X509Certificate;
}

/** Resolves once the answer has begun. */
export function dial(server: LogServer, secureContext: SecureContext, path: string): Promise<IncomingMessage> {
  const { host, port, hostname, certificate } = server;
  return new Promise((resolve, reject) => {
    let stage: keyof typeof REMEDIES = "connect";
    const tls = {
      secureContext,
      servername: hostname && !isIP(hostname) ? hostname : undefined,
      checkServerIdentity: (_host: string, { raw }: { raw: Buffer }) =>
        raw.equals(certificate.raw) ? undefined : new Error("it has another certificate"),
    };
    const request = get({ host, port, path, agent: false, ...tls }, (response) => {
      clearTimeout(deadline);
      resolve(response);
    });
    const deadline = setTimeout(() => request.destroy(new Error("it does not answer")), PATIENCE_MS);
    request.on("socket", (socket) => {
      socket.setKeepAlive(true, PATIENCE_MS);
      socket.once("connect", () => (stage = "verify")).once("secureConnect", () => (stage = "admit"));
    });
    request.on("error", (error) => {
      clearTimeout(deadline);
      const cause = (error as { reason?: string }).reason ?? messageOf(error);
      reject(new Failure(`cannot use the log server at ${hostPort(host, port)}: ${cause}`, REMEDIES[stage]));
    });
  });
}

const REMEDIES = {
  connect: "Check that this machine can reach that address, or give the end of a tunnel with --address.",
  verify:
    "It did not show the valid certificate that the ClusterInfo has. Check that an Ingress or Route passes TLS through.",
  admit: "Check that --cert has not expired, and comes from a CA in the ClusterInfo's spec.loggingCA.",
};
