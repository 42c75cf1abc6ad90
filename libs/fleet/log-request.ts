// The log server's one route, as its clients write it and as it reads it.
export interface LogRequest {
  namespace: string;
  pod: string;
  /** Needed only if the pod has several. */
  container?: string;
  query: { follow?: boolean; previous?: boolean; timestamps?: boolean; tailLines?: number; sinceSeconds?: number };
}

export const LOG_ROUTE = "/containerLogs/NAMESPACE/POD/CONTAINER";

/** No such name can hold a slash, an escape or a dot segment, so none can lead to another resource. */
const NAME = "([a-z0-9][-a-z0-9.]{0,252})";
const TARGET = new RegExp(`^/containerLogs/${NAME}/${NAME}(?:/${NAME})?(?:\\?(.*))?$`);

export function formatLogRequest({ namespace, pod, container, query }: LogRequest): string {
  const names = [namespace, pod, ...(container ? [container] : [])].map(encodeURIComponent);
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  const search = new URLSearchParams(given.map(([key, value]) => [key, String(value)] as [string, string]));
  return `/containerLogs/${names.join("/")}?${search.toString()}`;
}

/** Parameters that are unknown, or whose values make no sense, are dropped. */
export function parseLogRequest(target: string): LogRequest | undefined {
  const [, namespace, pod, container, search] = TARGET.exec(target) ?? [];
  if (!namespace || !pod) return undefined;
  const given = new URLSearchParams(search);
  const on = (key: string) => given.get(key) === "true" || undefined;
  const whole = (key: string) => (/^\d{1,15}$/.test(given.get(key) ?? "") ? Number(given.get(key)) : undefined);
  const query = {
    follow: on("follow"),
    previous: on("previous"),
    timestamps: on("timestamps"),
    tailLines: whole("tailLines"),
    sinceSeconds: whole("sinceSeconds"),
  };
  return { namespace, pod, container, query };
}
