import { readFileSync } from "node:fs";

/** The unit of the times in /proc, on every architecture that Node runs on. */
const TICKS_PER_SECOND = 100;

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

/** User and system time of all the process's threads. */
function cpuSeconds(pid: number): number {
  const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
  const [user, system] = stat.slice(stat.lastIndexOf(")")).split(" ").slice(12);
  return (Number(user) + Number(system)) / TICKS_PER_SECOND;
}

function residentMiB(pid: number): number {
  return Number(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) / 1024;
}

export const microsecondsEach = ({ cpuSeconds, exchanges }: Measurement): number => (cpuSeconds * 1e6) / exchanges;

/** What a load costs the process: of several rounds, the one with the median CPU for an exchange. */
export async function measure(pid: number, rounds: number, load: () => Promise<Work>): Promise<Measurement> {
  const results: Measurement[] = [];
  for (let round = 0; round < rounds; round++) {
    const before = cpuSeconds(pid);
    const work = await load();
    if (work.exchanges === 0) throw new Error("the server completed no exchange");
    results.push({ ...work, cpuSeconds: cpuSeconds(pid) - before, residentMiB: residentMiB(pid) });
  }
  return results.sort((a, b) => microsecondsEach(a) - microsecondsEach(b))[rounds >> 1]!;
}

export function printMeasurements(byServer: Map<string, Measurement>): void {
  const rows = [...byServer].map(([server, result]) => [
    server,
    {
      "exchanges/s": Math.round(result.exchanges / result.seconds),
      "CPU µs each": Number(microsecondsEach(result).toFixed(1)),
      "cores busy": Number((result.cpuSeconds / result.seconds).toFixed(2)),
      lost: result.lost,
      "RSS MiB": Math.round(result.residentMiB),
    },
  ]);
  console.table(Object.fromEntries(rows));
}
