import { messageOf } from "#kube/errors";
import { exitNow } from "#link/libc";
import type { AgentOptions } from "../flags.js";
import { identifyHost } from "../identity/host.js";
import { readCluster } from "./cluster.js";
import { readCapabilities } from "./host.js";
import { render } from "./render.js";
import { EXIT_CODES, exitCodeOf, problem, type Report, unchecked } from "./report.js";
import { planSegments, probeSegments } from "./segments.js";

const API_MS = 3500;
/** From the start of the process, with room to print and exit within 10 s. */
const DEADLINE_MS = 9300;

/** Known even if the flags do not parse, since their errors then have another exit code. */
export function asksForDryRun(args: string[], env: NodeJS.ProcessEnv): boolean {
  const at = args.findLastIndex((arg) => /^--dry-run(=|$)/.test(arg));
  const value = at < 0 ? env.BERTH_DRY_RUN || "false" : (args[at]?.split("=")[1] ?? args[at + 1] ?? "true");
  return !/^(false|0)$/i.test(value);
}

/** Checks this node once, prints the report and ends the process. */
export async function runDry(options: AgentOptions): Promise<void> {
  // Unlike death by a signal, an exit removes the temporary ports.
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => process.exit(EXIT_CODES.Unchecked));
  const report: Report = { node: options.nodeName, exitCode: 0, segments: [], findings: [] };
  await check(options, report).catch((error) => report.findings.push(unchecked("CheckFailed", messageOf(error))));
  report.exitCode = exitCodeOf(report.findings);
  await new Promise((written) => process.stdout.write(render(report, options.output), written));
  exitNow(report.exitCode);
}

async function check(options: AgentOptions, report: Report): Promise<void> {
  const { findings } = report;
  const cluster = await readCluster(options, API_MS);
  report.api = cluster.api;
  findings.push(...cluster.findings);

  report.capabilities = readCapabilities();
  const lacking = Object.entries(report.capabilities).flatMap(([name, held]) => (held ? [] : [name]));
  if (lacking.length > 0) {
    const message = `Without ${lacking.join(" and ")}, an agent cannot serve and the wire cannot be probed. Run as root, with NET_ADMIN and NET_RAW.`;
    findings.push(problem("MissingCapability", message));
  }

  const { providerID: value, source, problem: cause } = identifyHost(options);
  report.providerID = { value, source, problem: cause };
  if (options.providerIdTemplate && cause) findings.push(problem("NoProviderID", cause));

  const places = planSegments(cluster.pools, options, report);
  if (lacking.length === 0) await probeSegments(places, DEADLINE_MS, findings);
}
