import { constants } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import { createServer as createHttpsServer, type Server } from "node:https";
import { createServer, type Socket } from "node:net";
import { messageOf } from "#kube/errors";
import { sameJson } from "#kube/same";
import type { ListenAddress } from "#runtime/health";

const MAX_CONNECTIONS = 256;
/** For the handshake, and again for the request. */
const PATIENCE_MS = 10_000;
const KEEP_ALIVE_MS = 30_000;
const RELISTEN_MS = 5000;

export interface Credentials {
  ca: string;
  cert: string;
  key: string;
}

type Handler = (request: IncomingMessage, response: ServerResponse) => void;

/**
 * HTTPS for clients with a certificate, under credentials that change. Each request has a connection and a full
 * handshake of its own, so no new one is answered on the word of a CA that is gone.
 */
export class Listener {
  /** Why it cannot listen, while that lasts. */
  trouble?: string;
  private current?: { credentials: Credentials; server: Server };
  private readonly port = createServer({ keepAlive: true, keepAliveInitialDelay: KEEP_ALIVE_MS }, (socket) =>
    this.current ? this.current.server.emit("connection", socket) : socket.destroy(),
  );
  private retry?: NodeJS.Timeout;

  constructor(
    private readonly address: ListenAddress,
    private readonly handle: Handler,
    onChange: () => void,
  ) {
    this.port.maxConnections = MAX_CONNECTIONS;
    this.port.on("listening", () => {
      this.trouble = undefined;
      onChange();
    });
    this.port.on("error", (error) => {
      if (this.port.listening || !this.current) return;
      this.trouble = messageOf(error);
      this.retry = setTimeout(() => this.port.listen(this.address), RELISTEN_MS);
      onChange();
    });
  }

  /** Without credentials, the port is closed. Either way, answers under way go on. */
  use(credentials: Credentials | undefined): void {
    const before = this.current;
    if (sameJson(credentials, before?.credentials)) return;
    this.current = credentials && { credentials, server: this.serverFor(credentials) };
    if (!before) this.port.listen(this.address);
    if (credentials) return;
    clearTimeout(this.retry);
    this.port.close();
  }

  private serverFor(credentials: Credentials): Server {
    const deadlines = new WeakMap<Socket, NodeJS.Timeout>();
    const tls = {
      ...credentials,
      minVersion: "TLSv1.2",
      requestCert: true,
      rejectUnauthorized: true,
      secureOptions: constants.SSL_OP_NO_TICKET,
      handshakeTimeout: PATIENCE_MS,
    } as const;
    const server = createHttpsServer(tls, (request, response) => {
      const deadline = deadlines.get(request.socket);
      // A request that is pipelined behind the first gets no answer.
      if (!deadlines.delete(request.socket)) return;
      clearTimeout(deadline);
      if (credentials.ca !== this.current?.credentials.ca) return void request.socket.destroy();
      response.setHeader("connection", "close");
      this.handle(request, response);
    });
    return server.on("secureConnection", (socket: Socket) => {
      const deadline = setTimeout(() => socket.destroy(), PATIENCE_MS);
      deadlines.set(socket, deadline);
      socket.on("close", () => clearTimeout(deadline));
    });
  }
}
