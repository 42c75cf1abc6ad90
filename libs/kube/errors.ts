/** An answer from the API server other than success. */
export class ApiError extends Error {
  constructor(
    readonly code: number,
    message: string,
  ) {
    super(message);
  }
}

export const hasCode = (error: unknown, code: number): boolean => error instanceof ApiError && error.code === code;

export const isNotFound = (error: unknown): boolean => hasCode(error, 404);

/** A failed compare-and-swap, or a create of something that exists. */
export const isConflict = (error: unknown): boolean => hasCode(error, 409);

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
