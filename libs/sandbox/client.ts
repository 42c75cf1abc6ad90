import { Client, type ClientOptions } from "#kube/client";
import { Connection } from "#kube/connection";

/** A client for whoever has a kubeconfig: an identity, or an API server's administrator. It is patient by default. */
export function clientOf({ kubeconfig }: { kubeconfig: string }, options?: Partial<ClientOptions>): Client {
  return new Client(Connection.load({ kubeconfig }), { name: "sandbox", timeoutMs: 60_000, ...options });
}
