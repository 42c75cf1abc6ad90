import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder } from "#sandbox/isolation";
import { run } from "#sandbox/process";
import { ROOT } from "../../../scripts/bundle.js";
import { needs } from "../../harness/needs.js";

const leading = { berth_leader: "1x30" };
const use = (used, available) => ({
  'berth_pool_addresses{pool="a/b",state="used"}': `${used}x30`,
  'berth_pool_addresses{pool="a/b",state="available"}': `${available}x30`,
});
const condition = (type, reason, values) => ({
  [`berth_pool_condition{pool="a/b",condition="${type}",reason="${reason}"}`]: values,
});
const troubled = { ...use(100, 0), ...condition("Conflict", "Any", "1x30") };

// Each case has a sample a minute, and names the one alert that fires after 20 minutes.
const CASES = [
  ["89% used", use(89, 11)],
  ["90% used", use(90, 10), "BerthPoolNearlyFull"],
  [
    "full of released addresses",
    { ...use(0, 5), 'berth_pool_addresses{pool="a/b",state="released"}': "95x30" },
    "BerthPoolNearlyFull",
  ],
  ["no addresses at all", use(0, 0)],
  ["served", condition("Served", "Served", "1x30")],
  ["unserved", condition("Served", "NoAgent", "0x30"), "BerthPoolUnserved"],
  ["briefly unserved", condition("Served", "NoAgent", "_x18 0x5")],
  [
    "unserved for changing reasons",
    { ...condition("Served", "NoAgent", "0x17 stale"), ...condition("Served", "NoPort", "_x18 0x5") },
    "BerthPoolUnserved",
  ],
  ["paused", { ...troubled, ...condition("Served", "Paused", "0x30") }],
  ["without DHCP", { ...troubled, ...condition("Served", "DHCPDisabled", "0x30") }],
  ["no conflict", condition("Conflict", "Any", "0x30")],
  ["a conflict", condition("Conflict", "Any", "1x30"), "BerthPoolConflict"],
  ["briefly out of touch", { berth_agent_in_touch: "1x18 0x5" }],
  ["out of touch", { berth_agent_in_touch: "1x5 0x25" }, "BerthAgentOutOfTouch"],
  ["a stand-by beside the leader", { 'berth_leader{instance="b"}': "0x30" }],
  ["only stand-bys", { berth_leader: "0x30" }, "BerthNoLeader"],
  ["no controller", { berth_leader: "1x5 stale" }, "BerthNoLeader"],
];

test("each alert fires when it should, and only then", async () => {
  needs("promtool");
  const tests = CASES.map(([name, series, alert]) => ({
    name,
    interval: "1m",
    input_series: Object.entries({ ...leading, ...series }).map(([series, values]) => ({ series, values })),
    promql_expr_test: [
      {
        expr: 'count by (alertname) (ALERTS{alertstate="firing"})',
        eval_time: "20m",
        exp_samples: alert ? [{ labels: `{alertname=${JSON.stringify(alert)}}`, value: 1 }] : [],
      },
    ],
  }));
  const file = join(scratchFolder("promtool"), "tests.json");
  writeFileSync(file, JSON.stringify({ rule_files: [join(ROOT, "deploy/monitoring/alerts.yaml")], tests }));
  expect(await run(["promtool", "test", "rules", file])).toContain("SUCCESS");
});
