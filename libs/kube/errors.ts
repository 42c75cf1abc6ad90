/** An answer from the API server other than success. */
export class ApiError extends Error {
  constructor(
    readonly code: number,
    message: string,
    /** The details that the server gave beside the message. */
    readonly causes: string[] = [],
  ) {
    super(message);
  }
}

export const hasCode = (error: unknown, code: number): boolean => error instanceof ApiError && error.code === code;

export const isNotFound = (error: unknown): boolean => hasCode(error, 404);

/** A failed compare-and-swap, or a create of something that exists. */
export const isConflict = (error: unknown): boolean => hasCode(error, 409);

const PLAIN_CAUSES: Record<string, string> = {
  UND_ERR_CONNECT_TIMEOUT: "connecting timed out",
  UND_ERR_HEADERS_TIMEOUT: "the request timed out",
  UND_ERR_BODY_TIMEOUT: "the connection went silent",
  ECONNREFUSED: "the connection was refused",
  ECONNRESET: "the connection was reset",
};

export function messageOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  return PLAIN_CAUSES[(error as NodeJS.ErrnoException).code ?? ""] ?? error.message;
}

export const unanswered = (server: URL, cause: unknown): Error =>
  new Error(`no answer from the API server at ${server.host}: ${messageOf(cause)}`, { cause });
