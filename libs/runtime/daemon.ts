import { once, setMaxListeners } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { type Logger, pino } from "pino";
import { Client } from "#kube/client";
import { Connection } from "#kube/connection";
import { messageOf } from "#kube/errors";
import {
  type CommandLine,
  type Flags,
  oneOf,
  optionalFlag,
  parseFlags,
  presetFlag,
  switchFlag,
  type Values,
} from "./flags.js";
import { HealthServer, parseListenAddress } from "./health.js";
import { apiRequests, buildInfo, cpuSeconds, Metrics, residentBytes } from "./metrics.js";
import { VERSION } from "./version.js";

const POD_NAMESPACE_FILE = "/var/run/secrets/kubernetes.io/serviceaccount/namespace";
const SHUTDOWN_MS = 10_000;

function parseNamespace(text: string): string {
  if (/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/.test(text)) return text;
  throw new Error(`"${text}" is not a namespace's name`);
}

/** The flags that both daemons take. */
export const daemonFlags = (httpPort: number) => ({
  kubeconfig: optionalFlag("file", "The kubeconfig (default: KUBECONFIG, else ~/.kube/config, else the pod's account)"),
  kubecontext: optionalFlag("name", "The context in the kubeconfig"),
  namespace: optionalFlag(
    "name",
    "Where berth keeps its Leases (default: the pod's, else the context's, else default)",
    parseNamespace,
  ),
  httpAddress: presetFlag(
    "host:port",
    "Where to serve /healthz, /readyz and /metrics",
    `127.0.0.1:${httpPort}`,
    parseListenAddress,
  ),
  logLevel: presetFlag(
    "level",
    "trace, debug, info, warn or error",
    "info",
    oneOf(["trace", "debug", "info", "warn", "error"]),
  ),
  enableCacheDumpApi: switchFlag("Serve the process's state under /debug"),
});

export type DaemonOptions = Values<ReturnType<typeof daemonFlags>>;

export interface Daemon {
  log: Logger;
  client: Client;
  namespace: string;
  metrics: Metrics;
  health: HealthServer;
  /** Aborts on SIGTERM or SIGINT. */
  signal: AbortSignal;
}

/** The command line's values. On any error, prints them all and exits. */
export function flagsOrExit<F extends Flags>(program: CommandLine<F>, exitCode = 1): Values<F> {
  const parsed = parseFlags(program, process.argv.slice(2));
  if ("values" in parsed) return parsed.values;
  for (const error of parsed.errors) console.error(`${program.name}: ${error}`);
  console.error(`See ${program.name} --help.`);
  process.exit(exitCode);
}

export function namespaceOf(options: DaemonOptions, connection: Pick<Connection, "namespace">): string {
  return (
    options.namespace ??
    (existsSync(POD_NAMESPACE_FILE) ? readFileSync(POD_NAMESPACE_FILE, "utf8").trim() : connection.namespace)
  );
}

export async function aborted(signal: AbortSignal): Promise<void> {
  if (!signal.aborted) await once(signal, "abort");
}

/** Runs `main`, which works until `signal` aborts and then cleans up, and ends the process. */
export async function runDaemon(
  name: string,
  options: DaemonOptions,
  main: (daemon: Daemon) => Promise<void>,
): Promise<never> {
  const log = pino({
    level: options.logLevel,
    base: undefined,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (level) => ({ level }) },
  });
  const stop = new AbortController();
  setMaxListeners(Infinity, stop.signal);
  for (const cause of ["SIGTERM", "SIGINT"]) process.on(cause, () => stop.abort());
  stop.signal.addEventListener("abort", () => {
    log.info("stopping");
    setTimeout(() => {
      log.error("could not stop cleanly in time");
      process.exit(1);
    }, SHUTDOWN_MS);
  });

  try {
    const metrics = processMetrics(name);
    const countRequest = metrics.count(apiRequests);
    const connection = Connection.load(options);
    const client = new Client(connection, {
      name,
      onResponse: (method, code) => countRequest({ method, code: String(code) }),
    });
    const namespace = namespaceOf(options, connection);
    const health = new HealthServer(metrics, options.enableCacheDumpApi);
    let started = false;
    health.notReadyWhile(() => (started ? [] : ["starting"]));
    const url = await health.listen(options.httpAddress).catch((error) => {
      throw new Error(`--http-address: ${messageOf(error)}; choose another address or port`);
    });
    log.info({ program: name, version: VERSION, namespace, url }, "started");
    const running = main({ log, client, namespace, metrics, health, signal: stop.signal });
    started = true;
    await running;
    process.exit(0);
  } catch (error) {
    log.debug({ err: error }, "stack trace");
    log.fatal(messageOf(error));
    process.exit(1);
  }
}

function processMetrics(program: string): Metrics {
  const metrics = new Metrics();
  metrics.collect(buildInfo, (report) => report(1, { program, version: VERSION }));
  metrics.collect(residentBytes, (report) => report(process.memoryUsage.rss()));
  metrics.collect(cpuSeconds, (report) => {
    const { user, system } = process.cpuUsage();
    report((user + system) / 1e6);
  });
  return metrics;
}
