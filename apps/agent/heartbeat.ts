import { AGENT_LEASE_LABEL, AGENT_LEASE_SECONDS, agentLeaseRef } from "#api/names";
import { backoffMs, pause } from "#kube/backoff";
import { ApiError, messageOf } from "#kube/errors";
import { Lease, microTime } from "#kube/kinds";
import type { Daemon } from "#runtime/daemon";

const RENEW_MS = (AGENT_LEASE_SECONDS * 1000) / 3;
const TIMEOUT_MS = 5000;
const FIRST_RETRY_MS = 200;
const MAX_RETRY_MS = 3000;

/** The Lease by which the controller knows that this agent lives. */
export class Heartbeat {
  private trouble: string | undefined = "not written yet";

  constructor(
    private readonly daemon: Daemon,
    private readonly node: string,
    /** Told after each renewal whether the API server answered at all. */
    private readonly onContact: (answered: boolean) => void,
  ) {}

  problems(): string[] {
    return this.trouble ? [`the Lease ${this.daemon.namespace}/${this.node}: ${this.trouble}`] : [];
  }

  /** Renews until the signal aborts. A renewal under way is finished, so that it cannot undo `resign`. */
  async run(signal: AbortSignal): Promise<void> {
    let failures = 0;
    while (!signal.aborted) {
      try {
        await this.write(this.node);
        this.trouble = undefined;
        failures = 0;
        this.onContact(true);
      } catch (error) {
        this.onContact(error instanceof ApiError);
        this.trouble = messageOf(error);
        if (failures++ === 0) this.daemon.log.warn({ cause: this.trouble }, "cannot renew the Lease; retrying");
      }
      await pause(failures === 0 ? RENEW_MS : backoffMs(failures, FIRST_RETRY_MS, MAX_RETRY_MS), signal);
    }
  }

  /** Asks the controller to give this node's roles to others now, and not when the Lease runs out. */
  async resign(signal: AbortSignal): Promise<void> {
    await this.write("", signal).catch((error) => {
      this.daemon.log.warn({ cause: messageOf(error) }, "could not give up the Lease");
    });
  }

  private write(holderIdentity: string, signal?: AbortSignal): Promise<Lease> {
    const { client, namespace } = this.daemon;
    const lease = {
      metadata: { ...agentLeaseRef(this.node, namespace), labels: { [AGENT_LEASE_LABEL]: "true" } },
      spec: { holderIdentity, leaseDurationSeconds: AGENT_LEASE_SECONDS, renewTime: microTime(Date.now()) },
    };
    return client.apply(Lease, lease, { timeoutMs: TIMEOUT_MS, signal });
  }
}
