import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { IPPool } from "#api/kinds";
import { scratchFolder } from "#sandbox/isolation";
import { nextPort } from "#sandbox/ports";
import { Process } from "#sandbox/process";
import { ROOT } from "../../../scripts/bundle.js";
import { rules } from "../../../scripts/monitoring/alerts.js";
import { dashboard } from "../../../scripts/monitoring/dashboard.js";
import { useCluster } from "../../harness/cluster.js";
import { getLease } from "../../harness/dhcp.js";
import { needs } from "../../harness/needs.js";
import { addressOf, claim, mac, pool } from "../../harness/objects.js";

const cluster = await useCluster();
const nodes = [await cluster.addNode("node-a"), await cluster.addNode("node-b")];
await Promise.all([cluster.startController(), ...nodes.map((node) => cluster.startAgent(node))]);
const elsewhere = { nodeSelector: { matchLabels: { rack: "none" } } };
await cluster.apply(
  pool("lab"),
  claim("web-1", mac(1)),
  pool("nowhere", { cidr: "10.21.0.0/24" }, { interface: "br1", ...elsewhere }),
  pool("paused", { cidr: "10.22.0.0/24" }, { interface: "br2", paused: true }),
  pool("static", { cidr: "10.23.0.0/24" }, { interface: "br3", dhcp: false }),
);
await addressOf(cluster, "web-1");

function startPrometheus() {
  const folder = scratchFolder("prometheus");
  const address = `127.0.0.1:${nextPort()}`;
  const targets = cluster.daemons.map(({ url }) => new URL(url).host);
  const config = {
    global: { scrape_interval: "1s", evaluation_interval: "1s" },
    rule_files: [join(ROOT, "deploy/monitoring/alerts.yaml")],
    scrape_configs: [{ job_name: "berth", static_configs: [{ targets }] }],
  };
  writeFileSync(join(folder, "config.json"), JSON.stringify(config));
  new Process([
    "prometheus",
    `--config.file=${folder}/config.json`,
    `--storage.tsdb.path=${folder}/data`,
    `--web.listen-address=${address}`,
  ]);
  return async (query) => {
    const answer = await (await fetch(`http://${address}/api/v1/query?${new URLSearchParams({ query })}`)).json();
    if (answer.error) throw new Error(`${query}: ${answer.error}`);
    return answer.data.result.map(({ metric }) => metric);
  };
}

test("every query of the dashboard and the alerts finds data in a real Prometheus", async () => {
  needs("prometheus");
  const query = startPrometheus();
  await getLease(await cluster.addGuest({ node: nodes[0], mac: mac(1) }));

  for (const { expr, legendFormat } of dashboard.panels.flatMap(({ targets }) => targets)) {
    // Prometheus leaves out an empty label, as the VLAN of an untagged segment may be.
    const labels = legendFormat.match(/\w+/g).filter((label) => label !== "vlan");
    await expect
      .poll(async () => Object.keys((await query(expr.replace("$__rate_interval", "1m")))[0] ?? {}), { message: expr })
      .toEqual(expect.arrayContaining(labels));
  }
  for (const selector of new Set(rules.flatMap(({ expr }) => expr.match(/berth_\w+(\{.*?\})?/g)))) {
    await expect.poll(() => query(selector), { message: selector }).not.toEqual([]);
  }

  const alerts = async () => (await query("ALERTS")).map(({ alertname, pool }) => [alertname, pool]);
  await expect.poll(alerts).toEqual([["BerthPoolUnserved", "default/nowhere"]]);
  await cluster.patch(IPPool, "nowhere", { spec: { paused: true } });
  await expect.poll(alerts).toEqual([]);
});

test("the reference lists every metric that the programs expose", async () => {
  const reference = readFileSync(join(ROOT, "docs/reference/metrics.md"), "utf8");
  for (const daemon of cluster.daemons) {
    const exposed = [...(await daemon.get("/metrics")).body.matchAll(/^# TYPE (\S+) (\S+)$/gm)];
    expect(exposed).not.toEqual([]);
    for (const [, name, type] of exposed) expect(reference).toContain(`| \`${name}\` | ${type} |`);
  }
});
