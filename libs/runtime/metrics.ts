import { Counter, Gauge, Registry } from "prom-client";

/** Declared as constants, in files named metrics.ts, so that the reference can list them. */
export interface Metric<Label extends string = string> {
  name: `berth_${string}`;
  type: "counter" | "gauge";
  help: string;
  labels: readonly Label[];
}

export const counter = <const Label extends string = never>(
  name: Metric["name"],
  help: string,
  ...labels: Label[]
): Metric<Label> => ({ name, type: "counter", help, labels });
export const gauge = <const Label extends string = never>(
  name: Metric["name"],
  help: string,
  ...labels: Label[]
): Metric<Label> => ({ name, type: "gauge", help, labels });

export const buildInfo = gauge(
  "berth_build_info",
  "Always 1, with the program and its version as labels.",
  "program",
  "version",
);
export const cpuSeconds = counter("berth_process_cpu_seconds_total", "CPU time that the process has used.");
export const residentBytes = gauge("berth_process_resident_memory_bytes", "Memory that the process occupies.");
export const apiRequests = counter("berth_api_requests_total", "Answers from the API server.", "method", "code");
export const leader = gauge("berth_leader", "1 on the controller that is acting, 0 on one that stands by.");
export const reconciles = counter(
  "berth_reconciles_total",
  "Finished reconciles: ok, conflict or error.",
  "queue",
  "result",
);
export const queueDepth = gauge("berth_queue_depth", "Keys waiting or being reconciled.", "queue");

export type Report<Label extends string> = (value: number, labels?: Record<Label, string>) => void;

export class Metrics {
  readonly registry = new Registry();

  /** `read` reports the current values at each scrape, so hot paths keep only plain numbers. Ends with `signal`. */
  collect<Label extends string>(
    metric: Metric<Label>,
    read: (report: Report<Label>) => void,
    signal?: AbortSignal,
  ): void {
    const { name, help, labels } = metric;
    const instrument = new (metric.type === "counter" ? Counter : Gauge)<string>({
      name,
      help,
      labelNames: labels,
      registers: [this.registry],
      collect() {
        instrument.reset();
        read((value, labelValues) => instrument.inc(labelValues ?? {}, value));
      },
    });
    signal?.addEventListener("abort", () => this.registry.removeSingleMetric(name));
  }

  /** A counter for paths that are not hot. */
  count<Label extends string>({ name, help, labels }: Metric<Label>): (labels: Record<Label, string>) => void {
    const instrument = new Counter<string>({ name, help, labelNames: labels, registers: [this.registry] });
    return (labelValues) => instrument.inc(labelValues);
  }
}
