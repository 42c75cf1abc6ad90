import type { Cluster } from "#sandbox/cluster";
import type { Daemon } from "#sandbox/daemon";
import { eventually } from "#sandbox/eventually";
import { PATIENT } from "./fleet.js";

/** Without an election, since Lease renewals would count as writes. */
export const startController = (cluster: Cluster, ...flags: string[]): Promise<Daemon> =>
  cluster.startController({ flags: ["--no-leader-election", ...flags] });

export async function writesOf(daemon: Daemon): Promise<number> {
  const counts = await Promise.all(
    ["POST", "PUT", "PATCH", "DELETE"].map((method) => daemon.metric("berth_api_requests_total", { method })),
  );
  return counts.reduce((sum, count) => sum + count);
}

export const residentMiBOf = async (daemon: Daemon): Promise<number> =>
  (await daemon.metric("berth_process_resident_memory_bytes")) / 2 ** 20;
export const cpuSecondsOf = (daemon: Daemon): Promise<number> => daemon.metric("berth_process_cpu_seconds_total");
export const isIdle = async (daemon: Daemon): Promise<boolean> => (await daemon.metric("berth_queue_depth")) === 0;
export const untilIdle = (daemon: Daemon): Promise<boolean> => eventually(() => isIdle(daemon), PATIENT);
