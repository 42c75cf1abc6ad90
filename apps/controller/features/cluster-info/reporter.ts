import { HEARTBEAT_MS } from "#fleet/heartbeat";
import { isConflict, messageOf } from "#kube/errors";
import { Namespace } from "#kube/kinds";
import type { WorkQueue } from "#kube/queue";
import type { Context } from "#runtime/feature";
import type { Options } from "./flags.js";
import type { Hub } from "./hub.js";
import { LOG_SERVER_OFF, type LogServer } from "./log-server.js";
import { hubReachable } from "./metrics.js";
import { Rivalry } from "./rivalry.js";
import { nextStatus } from "./status.js";
import { DISCOVERY_MS, Survey } from "./survey.js";

/** Changes that come within this time share a write. */
const SETTLE_MS = 1000;
const KEY = "report";

class NoHeartbeat extends Error {}

/** The leader's work: keeps the ClusterInfo's status, and vouches for it while it is current. */
export class Reporter {
  private readonly queue: WorkQueue;
  private readonly survey: Survey;
  private readonly rivalry = new Rivalry();
  private isReachable = false;
  private beatDueAt = 0;
  private trouble?: string;

  constructor(
    private readonly context: Context,
    options: Options,
    private readonly hub: Hub,
    private readonly logServer: LogServer | undefined,
  ) {
    this.queue = context.queue(async () => {
      await logServer?.providePair(context);
      await this.report().catch((error) => this.explain(error));
      return { requeueAfterMs: DISCOVERY_MS };
    });
    this.survey = new Survey(context, options, this.wake);
    context.collect(hubReachable, (report) => report(Number(this.isReachable)));
    this.wake();
  }

  readonly wake = (): void => this.queue.addAfter(KEY, SETTLE_MS);

  private async report(): Promise<void> {
    const { context, hub, logServer, rivalry } = this;
    const findings = await this.survey.take();
    if (!findings || hub.isStarting || logServer?.isStarting) return;
    const stored = await hub.read(context.signal);
    const now = Date.now();
    if (rivalry.mayOverwrite(stored.status?.clusterID, now)) {
      findings.problems.push(...rivalry.problems(now));
      if (!logServer || logServer.certificate) findings.fields.loggingCertificate = logServer?.certificate;
      const status = nextStatus(stored, findings, logServer?.verdict(now) ?? LOG_SERVER_OFF, now);
      if (status) await hub.writeStatus(stored, status, context.signal);
      rivalry.wrote((status ?? stored.status)?.clusterID);
      if (!findings.isBlind) await this.beat(now);
    }
    if (this.trouble) context.log.info("reporting to the hub again");
    this.trouble = undefined;
    this.isReachable = true;
  }

  private async beat(now: number): Promise<void> {
    const at = performance.now();
    if (at < this.beatDueAt) return;
    await this.hub.beat(now, this.context.signal).catch((error) => {
      throw new NoHeartbeat(messageOf(error));
    });
    this.beatDueAt = at + HEARTBEAT_MS;
  }

  /** The hub cannot be told, so this cluster is. */
  private explain(error: unknown): void {
    const { events, namespace, signal } = this.context;
    if (signal.aborted) return;
    if (isConflict(error)) return this.wake();
    this.isReachable = false;
    const what = error instanceof NoHeartbeat ? "No heartbeat is sent" : "Nothing is reported";
    const trouble = `${what} to the hub of --hub-kubeconfig: ${messageOf(error)}`;
    if (trouble !== this.trouble) events.warn(Namespace, { name: namespace, namespace }, "HubUnreachable", trouble);
    this.trouble = trouble;
  }
}
