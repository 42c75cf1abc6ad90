import { Client } from "#kube/client";

/** The API server checks each write, and keeps none. */
export class DryRunClient extends Client {
  override request<T>(...[method, path, call]: Parameters<Client["request"]>): Promise<T> {
    return super.request(method, path, method === "GET" ? call : { ...call, query: { ...call?.query, dryRun: "All" } });
  }

  /** Never sent: the server ignores the query of a deletion that has a body. */
  override async delete(): Promise<void> {}
}
