import { AGENT_LEASE_LABEL, AGENT_LEASE_SECONDS } from "#api/names";
import { Lease } from "#kube/kinds";
import { seemsHeld } from "#kube/lease";
import type { Watch } from "./feature.js";

export const AgentLease: Watch<Lease> = { ...Lease, local: true, labelSelector: AGENT_LEASE_LABEL };

/** Which agents are alive, by when this process saw their Leases renewed. */
export class Liveness {
  private readonly timers = new Map<string, NodeJS.Timeout>();

  constructor(private readonly onChange: (node: string) => void) {}

  isAlive(node: string): boolean {
    return this.timers.has(node);
  }

  observe(node: string, lease: Lease | undefined, firstSight: boolean): void {
    const { holderIdentity, leaseDurationSeconds = AGENT_LEASE_SECONDS } = lease?.spec ?? {};
    const held = firstSight ? seemsHeld(lease, Date.now()) : holderIdentity;
    this.set(node, held ? leaseDurationSeconds * 1000 : undefined);
  }

  stop(): void {
    for (const timer of this.timers.values()) clearTimeout(timer);
  }

  private set(node: string, aliveForMs: number | undefined): void {
    const was = this.isAlive(node);
    clearTimeout(this.timers.get(node));
    if (aliveForMs === undefined) this.timers.delete(node);
    else
      this.timers.set(
        node,
        setTimeout(() => this.set(node, undefined), aliveForMs),
      );
    if (was !== this.isAlive(node)) this.onChange(node);
  }
}
