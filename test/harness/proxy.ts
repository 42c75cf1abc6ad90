import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";
import type { ApiServer, KubeconfigOptions } from "#sandbox/api-server";
import { nextPort } from "#sandbox/ports";

/** A TCP proxy before the API server, to break one client's connections. */
export class ApiProxy {
  readonly port = nextPort();
  readonly #sockets = new Set<Socket>();
  readonly #lost = new WeakSet<Socket>();
  readonly #server = createServer({ noDelay: true }, (socket) => this.#accept(socket));
  #mode: "forward" | "black-hole" | "refuse" = "forward";

  static async start(api: ApiServer): Promise<ApiProxy> {
    const proxy = new ApiProxy(api);
    await once(proxy.#server.listen(proxy.port, api.address), "listening");
    return proxy;
  }

  private constructor(private readonly api: ApiServer) {}

  /** The path of a kubeconfig that leads through the proxy. */
  kubeconfig(options?: KubeconfigOptions): string {
    return this.api.writeKubeconfig({ ...options, port: this.port });
  }

  /** Resets the open connections. */
  reset(): void {
    for (const socket of this.#sockets) socket.resetAndDestroy();
  }

  /** Resets the open connections, and new ones until `restore`. */
  refuse(): void {
    this.#mode = "refuse";
    this.reset();
  }

  /** Silences the open connections for good, and those made until `restore`. */
  blackHole(): void {
    this.#mode = "black-hole";
    for (const socket of this.#sockets) this.#lost.add(socket.unpipe().resume());
  }

  restore(): void {
    this.#mode = "forward";
  }

  close(): void {
    this.#server.close();
    this.reset();
  }

  #accept(client: Socket): void {
    this.#sockets.add(client);
    client.on("error", () => {}).on("close", () => this.#sockets.delete(client));
    if (this.#mode === "refuse") client.resetAndDestroy();
    if (this.#mode !== "forward") return;

    const server = connect({ port: this.api.port, host: this.api.address, noDelay: true });
    const open = () => !this.#lost.has(client);
    server.on("data", (bytes) => open() && client.write(bytes));
    server.on("error", () => {}).on("close", () => open() && client.end());
    client.on("close", () => server.destroy()).pipe(server);
  }
}
