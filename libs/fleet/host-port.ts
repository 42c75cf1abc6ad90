import { isIPv6 } from "node:net";

/** As a URL has them. */
export const hostPort = (host: string, port: number): string => `${isIPv6(host) ? `[${host}]` : host}:${port}`;
