import { VirtualMachineNetworkConfig as Claim } from "#api/kinds";
import { RESTORE_GRACE_MS } from "#ipam/entry";
import { missingBlocks } from "#ipam/network";
import { hasCode, messageOf } from "#kube/errors";
import { parseKey, qualify } from "#kube/object";
import { sameJson } from "#kube/same";
import { MANAGED_LABEL, STATIC_NICS } from "#kubevirt/annotations";
import { VirtualMachine, VirtualMachineInstance } from "#kubevirt/kinds";
import { readMachine } from "#kubevirt/machine";
import type { Ledger } from "#ledger/ledger";
import type { Context } from "#runtime/feature";
import { itemFor, wantedNics } from "./claim.js";

const BLOCK_RECHECK_MS = 10_000;

const isManaged = ({ metadata }: Claim) => metadata.labels?.[MANAGED_LABEL] === "true";

/** Keeps the claim of each VM, and of each instance with no VM. All three have the same key. */
export class Reconciler {
  /** When a VM or instance was seen being deleted. */
  readonly deletedAt = new Map<string, number>();
  /** When a claim was seen being created. One that comes before its VM, as in a restore, waits for it. */
  readonly appearedAt = new Map<string, number>();
  private readonly reported = new Map<string, string>();

  constructor(
    private readonly context: Context,
    private readonly ledger: Ledger,
  ) {}

  async reconcile(key: string): Promise<{ requeueAfterMs?: number } | void> {
    const { context } = this;
    const vm = context.cache(VirtualMachine).get(key);
    const vmi = context.cache(VirtualMachineInstance).get(key);
    const claim = context.cache(Claim).get(key);
    if (!vm && !vmi) return this.cleanUp(key, claim);
    this.deletedAt.delete(key);
    this.appearedAt.delete(key);

    const machine = readMachine(vm, vmi);
    const { networkConfigs, staticNics, faults } = wantedNics(machine, claim, (network) =>
      this.ledger.hasPool(network),
    );
    if (claim && !isManaged(claim)) {
      const unlisted = machine.nics.some(
        (nic) => networkConfigs.some(({ interfaceName }) => interfaceName === nic.name) && !itemFor(claim, nic),
      );
      const advice = `The claim ${key} was made by hand and lacks a NIC of this VM. Add the NIC, or label the claim ${MANAGED_LABEL}=true to have it kept in step.`;
      return this.report(key, "ClaimNotManaged", unlisted ? advice : "");
    }

    const spec = { ...claim?.spec, vmName: parseKey(key).name, hostname: machine.hostname, networkConfigs };
    try {
      if (networkConfigs.length === 0) {
        if (claim) await context.client.delete(Claim, claim.metadata);
      } else if (!claim) {
        const annotations = staticNics ? { [STATIC_NICS]: staticNics } : undefined;
        await context.client.create(Claim, {
          metadata: { ...parseKey(key), labels: { [MANAGED_LABEL]: "true" }, annotations },
          spec,
        });
      } else if (!sameJson(spec, claim.spec) || staticNics !== claim.metadata.annotations?.[STATIC_NICS]) {
        await context.client.patch(Claim, claim.metadata, {
          metadata: {
            resourceVersion: claim.metadata.resourceVersion,
            annotations: { [STATIC_NICS]: staticNics ?? null },
          },
          spec: { ...spec, hostname: spec.hostname ?? null },
        });
      }
    } catch (error) {
      if (hasCode(error, 403) || hasCode(error, 422))
        this.report(key, "ClaimRefused", `The API server refuses the VM's claim: ${messageOf(error)}`);
      throw error;
    }
    this.report(key, "InvalidNetworkSetting", faults.join(" "));
  }

  warn(key: string, reason: string, message: string): void {
    const { context } = this;
    const vm = context.cache(VirtualMachine).get(key);
    const subject = vm ?? context.cache(VirtualMachineInstance).get(key);
    if (subject) context.events.warn(vm ? VirtualMachine : VirtualMachineInstance, subject.metadata, reason, message);
  }

  /** Warns once for each fault. An empty message means that there is none. */
  private report(key: string, reason: string, message: string): void {
    if (message && message !== this.reported.get(key)) this.warn(key, reason, message);
    if (message) this.reported.set(key, message);
    else this.reported.delete(key);
  }

  private async cleanUp(key: string, claim: Claim | undefined): Promise<{ requeueAfterMs?: number } | void> {
    const { context } = this;
    this.reported.delete(key);
    const graceLeft = (since: Map<string, number>) => (since.get(key) ?? -Infinity) + RESTORE_GRACE_MS - Date.now();
    if (!claim || !isManaged(claim)) {
      this.appearedAt.delete(key);
      // A claim that was only just created may still be on its way to the cache.
      if (graceLeft(this.deletedAt) > 0) return { requeueAfterMs: graceLeft(this.deletedAt) };
      return void this.deletedAt.delete(key);
    }

    const seen = this.deletedAt.has(key);
    if (!seen && graceLeft(this.appearedAt) > 0) return { requeueAfterMs: graceLeft(this.appearedAt) };
    if (!seen && this.isLastRecord(claim)) return { requeueAfterMs: BLOCK_RECHECK_MS };
    const live = await Promise.all([
      context.client.get(VirtualMachine, claim.metadata),
      context.client.get(VirtualMachineInstance, claim.metadata),
    ]);
    if (live.some(Boolean)) return { requeueAfterMs: 1000 };
    this.ledger.expectDeparture(Claim, claim.metadata, seen ? "machineGone" : "unseen");
    await context.client.delete(Claim, claim.metadata);
    this.deletedAt.delete(key);
  }

  /** While a block is missing, a claim's status may be all that knows its addresses. */
  private isLastRecord({ metadata, spec }: Claim): boolean {
    return (spec.networkConfigs ?? []).some(({ networkName }) => {
      const keeper = this.ledger.keepers.get(qualify(networkName, metadata.namespace));
      return keeper?.pools.some((pool) => missingBlocks(pool, keeper.replica.book).length > 0);
    });
  }
}
