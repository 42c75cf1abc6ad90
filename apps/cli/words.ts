export const CONTROLLER_STOPPED = "No controller holds the leader Lease, so status may be out of date.";
export const CHECK_CONTROLLER = "Check that the berth-controller pod is running, and read its log.";

export const number = (n: number): string => n.toLocaleString("en");

export const counted = (n: number, one: string, many = `${one}s`): string => `${number(n)} ${n === 1 ? one : many}`;

/** As kubectl writes an age. */
export function duration(ms: number): string {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  if (seconds < 120) return `${seconds}s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)}m`;
  return seconds < 172_800 ? `${Math.floor(seconds / 3600)}h` : `${Math.floor(seconds / 86_400)}d`;
}

export const noneFound = (what: string, scope: string | undefined): string =>
  scope === undefined ? `No ${what} found.` : `No ${what} found in namespace ${scope}. -A looks in all.`;
