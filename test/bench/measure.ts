import { readdirSync, readFileSync } from "node:fs";

export interface Work {
  exchanges: number;
  /** Exchanges that were begun and went unanswered. */
  lost: number;
  seconds: number;
}

export interface Measurement extends Work {
  cpuSeconds: number;
  residentMiB: number;
}

/** User and system time of the process's threads. /proc/PID/stat counts in steps too coarse for an idle agent. */
export function cpuSeconds(pid: number): number {
  const nanoseconds = readdirSync(`/proc/${pid}/task`).map((thread) =>
    Number.parseInt(readFileSync(`/proc/${pid}/task/${thread}/schedstat`, "utf8"), 10),
  );
  return nanoseconds.reduce((sum, each) => sum + each) / 1e9;
}

function statusMiB(pid: number, field: string): number {
  return Number(new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) / 1024;
}

export const residentMiB = (pid: number): number => statusMiB(pid, "VmRSS");
export const peakMiB = (pid: number): number => statusMiB(pid, "VmHWM");

export const microsecondsEach = ({ cpuSeconds, exchanges }: Measurement): number => (cpuSeconds * 1e6) / exchanges;
export const rateOf = ({ exchanges, seconds }: Work): number => exchanges / seconds;

/** What a load costs the process. */
export async function measureOnce(pid: number, load: () => Promise<Work>): Promise<Measurement> {
  const before = cpuSeconds(pid);
  const work = await load();
  if (work.exchanges === 0) throw new Error("the server completed no exchange");
  return { ...work, cpuSeconds: cpuSeconds(pid) - before, residentMiB: residentMiB(pid) };
}

/** Of several rounds, the one with the median CPU for an exchange. */
export async function measure(pid: number, rounds: number, load: () => Promise<Work>): Promise<Measurement> {
  const results: Measurement[] = [];
  for (let round = 0; round < rounds; round++) results.push(await measureOnce(pid, load));
  return results.sort((a, b) => microsecondsEach(a) - microsecondsEach(b))[rounds >> 1]!;
}

export function printMeasurements(byServer: Map<string, Measurement>): void {
  const rows = [...byServer].map(([server, result]) => [
    server,
    {
      "exchanges/s": Math.round(rateOf(result)),
      "CPU µs each": Number(microsecondsEach(result).toFixed(1)),
      "cores busy": Number((result.cpuSeconds / result.seconds).toFixed(2)),
      lost: result.lost,
      "RSS MiB": Math.round(result.residentMiB),
    },
  ]);
  console.table(Object.fromEntries(rows));
}
