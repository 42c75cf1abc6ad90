import { constants } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import { createServer as createHttpsServer, type Server } from "node:https";
import { createServer, type Socket } from "node:net";
import { messageOf } from "#kube/errors";
import { sameJson } from "#kube/same";
import type { ListenAddress } from "#runtime/health";

const MAX_CONNECTIONS = 256;
/** For the handshake and the request together. */
const PATIENCE_MS = 10_000;
const KEEP_ALIVE_MS = 30_000;
const RELISTEN_MS = 5000;

export interface Credentials {
  ca: string;
  cert: string;
  key: string;
}

type Handler = (request: IncomingMessage, response: ServerResponse) => void;

/** The same for a connection and for the TLS socket on it. */
const endsOf = ({ localAddress, remoteAddress, remotePort }: Socket) =>
  `${localAddress} ${remoteAddress} ${remotePort}`;

/**
 * HTTPS for clients with a certificate, under credentials that change. Each request has a connection and a full
 * handshake of its own, so no new one is answered on the word of a CA that is gone.
 */
export class Listener {
  /** Why it cannot listen, while that lasts. */
  trouble?: string;
  private current?: { credentials: Credentials; server: Server };
  private readonly port = createServer({ keepAlive: true, keepAliveInitialDelay: KEEP_ALIVE_MS }, (socket) =>
    this.accept(socket),
  );
  /** Of the connections that have sent no request yet. */
  private readonly deadlines = new Map<string, NodeJS.Timeout>();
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
    if (!before && !this.port.listening) this.port.listen(this.address);
    if (credentials) return;
    clearTimeout(this.retry);
    this.port.close();
  }

  private accept(socket: Socket): void {
    if (!this.current) return void socket.destroy();
    const ends = endsOf(socket);
    const deadline = setTimeout(() => socket.destroy(), PATIENCE_MS);
    this.deadlines.set(ends, deadline);
    socket.on("close", () => {
      clearTimeout(deadline);
      if (this.deadlines.get(ends) === deadline) this.deadlines.delete(ends);
    });
    this.current.server.emit("connection", socket);
  }

  private serverFor(credentials: Credentials): Server {
    // Node verifies a client's certificate in the first handshake only.
    const secureOptions = constants.SSL_OP_NO_TICKET | constants.SSL_OP_NO_RENEGOTIATION;
    const tls = { minVersion: "TLSv1.2", requestCert: true, rejectUnauthorized: true, secureOptions } as const;
    return createHttpsServer({ ...credentials, ...tls }, (request, response) => {
      const ends = endsOf(request.socket);
      clearTimeout(this.deadlines.get(ends));
      const isFirst = this.deadlines.delete(ends);
      if (!isFirst || credentials.ca !== this.current?.credentials.ca) return void request.socket.destroy();
      response.setHeader("connection", "close");
      this.handle(request, response);
    });
  }
}
