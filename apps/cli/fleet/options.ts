import { InvalidArgumentError } from "commander";

/** As kubectl takes it: -1 is all. */
export function parseTail(text: string): number {
  if (!/^(-1|\d{1,15})$/.test(text)) throw new InvalidArgumentError("Give a whole number.");
  return Number(text);
}

export function parseSince(text: string): number {
  const [, h = 0, m = 0, s = 0] = /^(?:(\d{1,6})h)?(?:(\d{1,6})m)?(?:(\d{1,9})s)?$/i.exec(text) ?? [];
  const seconds = Number(h) * 3600 + Number(m) * 60 + Number(s);
  if (seconds === 0) throw new InvalidArgumentError("Give a duration, such as 30s, 5m or 1h30m.");
  return seconds;
}

export function parseAddress(text: string): { host: string; port: number } {
  const [, bracketed, host = bracketed, port] = /^(?:\[(.+)\]|([^:/]+)):(\d{1,5})$/.exec(text) ?? [];
  if (!host || Number(port) > 65535) throw new InvalidArgumentError("Give host:port, such as 127.0.0.1:9472.");
  return { host, port: Number(port) };
}
