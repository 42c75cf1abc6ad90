import type { IncomingMessage, ServerResponse } from "node:http";
import { pipeline } from "node:stream/promises";
import type { TLSSocket } from "node:tls";
import type { Logger } from "pino";
import { LOG_ROUTE, type LogRequest, parseLogRequest } from "#fleet/log-request";
import type { Client } from "#kube/client";
import { ApiError, messageOf } from "#kube/errors";

const MAX_STREAMS = 32;
/** Bounds how long a reader that has lost its right, or reads nothing, keeps a stream. */
const MAX_STREAM_MS = 4 * 3_600_000;
const TEXT = { "content-type": "text/plain; charset=utf-8", "x-content-type-options": "nosniff" };

/** The API server's other refusals are about berth's account, not about the request. */
const statusFor = (error: unknown): number =>
  (error instanceof ApiError && { 400: 400, 404: 404, 422: 400 }[error.code]) || 502;

/** Answers clients whose certificates have been verified. */
export class LogRoute {
  /** The common names that may read. */
  readers: string[] = [];
  private streams = 0;

  constructor(
    private readonly client: Client,
    private readonly log: Logger,
  ) {}

  readonly handle = ({ socket, method, url = "" }: IncomingMessage, response: ServerResponse): void => {
    const reader = (socket as TLSSocket).getPeerCertificate().subject?.CN;
    const request = parseLogRequest(url);
    const refuse = (status: number, cause: string) => {
      this.log.info({ reader, ...request, status, cause }, "log request refused");
      response.writeHead(status, TEXT).end(`${cause}\n`);
    };
    if (typeof reader !== "string" || !this.readers.includes(reader))
      return refuse(403, `the name ${JSON.stringify(reader ?? "")} is not in the ClusterInfo's spec.loggingClients`);
    if (!request) return refuse(404, `the only route is ${LOG_ROUTE}, with valid names`);
    if (method !== "GET") return refuse(405, "the only method is GET");
    if (this.streams >= MAX_STREAMS) return refuse(429, `${MAX_STREAMS} logs are being read already`);
    this.log.info({ reader, ...request }, "log requested");
    this.stream(request, response).catch((error) => {
      // Once the answer has begun, the pipeline cuts it short, which tells the client that it is incomplete.
      if (!response.headersSent && !response.destroyed) refuse(statusFor(error), messageOf(error));
    });
  };

  private async stream({ namespace, pod, container, query }: LogRequest, response: ServerResponse): Promise<void> {
    const end = new AbortController();
    const limit = setTimeout(() => response.destroy(), MAX_STREAM_MS);
    this.streams++;
    response.on("close", () => {
      this.streams--;
      clearTimeout(limit);
      end.abort();
    });
    const path = `/api/v1/namespaces/${namespace}/pods/${pod}/log`;
    const body = await this.client.stream(path, { query: { ...query, container }, signal: end.signal });
    response.writeHead(200, TEXT).flushHeaders();
    await pipeline(body, response);
  }
}
