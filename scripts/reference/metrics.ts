import { readdirSync } from "node:fs";
import { basename, join } from "node:path";
import type { Metric } from "#runtime/metrics";
import { ROOT } from "../bundle.js";
import { code, page, table } from "./markdown.js";

const SECTIONS = { "berth-controller": "apps/controller", "berth-agent": "apps/agent", Runtime: "libs" };

async function declaredIn(folder: string): Promise<Metric[]> {
  const files = readdirSync(join(ROOT, folder), { recursive: true, encoding: "utf8" });
  const modules = await Promise.all(
    files
      .filter((file) => basename(file) === "metrics.ts")
      .map((file) => import(join(ROOT, folder, file)) as Promise<object>),
  );
  return modules
    .flatMap((module): unknown[] => Object.values(module))
    .filter((value): value is Metric => value instanceof Object && "help" in value)
    .sort((a, b) => (a.name < b.name ? -1 : 1));
}

export async function metricsPage(): Promise<string> {
  const blocks = [
    "Both programs serve `/metrics` at `--http-address`. Only the leader reports the metrics under berth-controller. " +
      "Those under Runtime come from both programs, except for the controller's leader, queues and reconciles.",
  ];
  for (const [title, folder] of Object.entries(SECTIONS)) {
    const metrics = await declaredIn(folder);
    const rows = metrics.map(({ name, type, labels, help }) => [code(name), type, labels.map(code).join(", "), help]);
    blocks.push(`## ${title}`, table(["Metric", "Type", "Labels", "Meaning"], rows));
  }
  return page("Metrics", ...blocks);
}
