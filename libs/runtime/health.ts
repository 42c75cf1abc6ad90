import fastify from "fastify";
import type { Metrics } from "./metrics.js";

export interface ListenAddress {
  host: string;
  port: number;
}

export function parseListenAddress(text: string): ListenAddress {
  const match = /^(?:\[(.+)\]|([^:]*)):(\d{1,5})$/.exec(text);
  if (!match || Number(match[3]) > 65535)
    throw new Error(`"${text}" is not host:port, such as 127.0.0.1:8080 or :8080`);
  return { host: match[1] ?? (match[2] || "0.0.0.0"), port: Number(match[3]) };
}

/** /healthz, /readyz, /metrics and, if enabled, /debug. */
export class HealthServer {
  private readonly server = fastify({ forceCloseConnections: true });
  private readonly checks: (() => string[])[] = [];
  private readonly dumps = new Map<string, () => unknown>();

  constructor({ registry }: Metrics, dumpsEnabled: boolean) {
    this.server.get("/healthz", () => "ok\n");
    this.server.get("/readyz", (_request, reply) => {
      const reasons = this.checks.flatMap((check) => check());
      return reasons.length > 0 ? reply.code(503).send(`not ready: ${reasons.join("; ")}\n`) : "ok\n";
    });
    this.server.get("/metrics", async (_request, reply) =>
      reply.type(registry.contentType).send(await registry.metrics()),
    );
    if (!dumpsEnabled) return;
    this.server.get("/debug", () => [...this.dumps.keys()].map((name) => `/debug/${name}`));
    this.server.get<{ Params: { name: string } }>(
      "/debug/:name",
      ({ params }, reply) => this.dumps.get(params.name)?.() ?? reply.callNotFound(),
    );
  }

  /** The process is ready while no check gives a reason. */
  notReadyWhile(check: () => string[]): void {
    this.checks.push(check);
  }

  /** Serves JSON at /debug/NAME. */
  dump(name: string, read: () => unknown): void {
    this.dumps.set(name, read);
  }

  /** Resolves to the URL. */
  listen(address: ListenAddress): Promise<string> {
    return this.server.listen(address);
  }

  close(): Promise<void> {
    return this.server.close();
  }
}
