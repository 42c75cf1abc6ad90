import { POOL_USE } from "./alerts.js";

const datasource = { type: "prometheus", uid: "${datasource}" };
const rate = (metric: string, by: string) => `sum by (${by}) (rate(${metric}[$__rate_interval]))`;

const graphs: [title: string, unit: string, legend: string, query: string][] = [
  ["Pool use", "percentunit", "{{pool}}", POOL_USE],
  ["Available addresses", "short", "{{pool}}", 'max by (pool) (berth_pool_addresses{state="available"})'],
  ["Pools served", "bool_yes_no", "{{pool}}", 'max by (pool) (berth_pool_condition{condition="Served"})'],
  ["Conflicts", "short", "{{pool}} {{reason}}", "max by (pool, reason) (berth_pool_conflicts)"],
  ["Answers", "ops", "{{type}}", rate("berth_answers_total", "type")],
  ["Frames without an answer", "ops", "{{reason}}", rate("berth_frames_dropped_total", "reason")],
  ["Answers by a stand-by", "ops", "{{instance}}", rate("berth_standby_answers_total", "instance")],
  ["Agents in touch", "bool_yes_no", "{{instance}}", "berth_agent_in_touch"],
  ["Working ports", "bool_yes_no", "{{instance}} {{interface}} {{vlan}}", "berth_agent_segment_ready"],
  ["Leader", "bool_yes_no", "{{instance}}", "berth_leader"],
  ["Reconciles", "ops", "{{queue}} {{result}}", rate("berth_reconciles_total", "queue, result")],
  ["Queue depth", "short", "{{queue}}", "sum by (queue) (berth_queue_depth)"],
  ["API requests", "reqps", "{{method}} {{code}}", rate("berth_api_requests_total", "method, code")],
  ["CPU", "percentunit", "{{instance}}", rate("berth_process_cpu_seconds_total", "instance")],
  ["Memory", "bytes", "{{instance}}", "berth_process_resident_memory_bytes"],
];

export const dashboard = {
  uid: "berth",
  title: "berth",
  schemaVersion: 39,
  refresh: "1m",
  time: { from: "now-6h", to: "now" },
  templating: { list: [{ name: "datasource", label: "Data source", type: "datasource", query: "prometheus" }] },
  panels: graphs.map(([title, unit, legendFormat, expr], index) => ({
    id: index + 1,
    type: "timeseries",
    title,
    datasource,
    gridPos: { x: (index % 3) * 8, y: Math.floor(index / 3) * 8, w: 8, h: 8 },
    fieldConfig: { defaults: { unit, min: 0 }, overrides: [] },
    targets: [{ refId: "A", datasource, expr, legendFormat }],
  })),
};
