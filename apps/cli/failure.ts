import { ApiError, messageOf } from "#kube/errors";

/** An error that knows what the user should do next. */
export class Failure extends Error {
  constructor(
    cause: string,
    readonly remedy: string,
  ) {
    super(cause);
  }
}

const API_REMEDIES: Record<number, string> = {
  401: "Log in again, or choose other credentials with --kubeconfig or --context.",
  403: "Ask an administrator for that permission, or choose another namespace with -n.",
  404: "If berth is not installed in this cluster, apply deploy/crds. Otherwise check --context.",
};

export function explain(error: unknown): { cause: string; remedy?: string } {
  const cause = messageOf(error).replace("--kubecontext", "--context");
  if (error instanceof Failure) return { cause, remedy: error.remedy };
  // The API server's words for a path that no CRD serves.
  if (error instanceof ApiError && cause.includes("404 page not found"))
    return { cause: "the cluster lacks a CRD that this command needs", remedy: API_REMEDIES[404] };
  if (error instanceof ApiError) return { cause, remedy: API_REMEDIES[error.code] };
  const unreachable = cause.startsWith("no answer from the API server");
  return { cause, remedy: unreachable ? "Check that the cluster is up, and --kubeconfig and --context." : undefined };
}
