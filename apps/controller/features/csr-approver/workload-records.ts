import { CONTROL_PLANE_LABEL, isPaused, type Machine } from "#capi/kinds";
import { namesOf, reportedFor } from "#capi/machine-records";
import { MultiIndex } from "#kube/multi-index";
import { type AltName, altName, type Records } from "./names.js";

/** With a certificate for one of these, a node could pose as the API server or as any Service. */
const RESERVED = /^DNS:(kubernetes(\.default)?$|.*\.svc(\.|$)|.*\*)/;

/**
 * The nodes of a workload cluster, by its Machines. A Machine's nodeRef is no evidence: it follows the Node's provider
 * ID, which the kubelet can choose.
 */
export class WorkloadRecords implements Records {
  private readonly machines = new Map<string, Machine>();
  /** Each Machine by its own names and the addresses of its claims. */
  private readonly assigned = new MultiIndex();
  /** Each Machine by its status.addresses, which some providers take from the guest. */
  private readonly reported = new MultiIndex();

  constructor(private readonly apiHost: () => string | undefined) {}

  /** Returns the names that this touches. */
  setMachine(key: string, machine: Machine | undefined, claimed: string[]): AltName[] {
    if (machine) this.machines.set(key, machine);
    else this.machines.delete(key);
    return [
      ...this.assigned.set(key, machine ? [...namesOf(machine), ...claimed].map(altName) : []),
      ...this.reported.set(key, machine ? reportedFor(machine).map(altName) : []),
    ];
  }

  of(node: string): Set<AltName> | undefined {
    const [key = "", ...namesakes] = this.holdersOf(altName(node));
    const machine = this.machines.get(key);
    if (!machine || namesakes.length > 0) return new Set();
    if (isPaused(machine, undefined)) return undefined;
    const servesApi = machine.metadata.labels?.[CONTROL_PLANE_LABEL] !== undefined;
    const apiHost = altName(this.apiHost() ?? "");
    const credible = this.reported
      .termsOf(key)
      .filter((name) => this.holdersOf(name).join() === key && !RESERVED.test(name) && (servesApi || name !== apiHost));
    return new Set([...this.assigned.termsOf(key), ...credible]);
  }

  remedy(node: string): string {
    return (
      `Exactly one Machine must be named ${node}, or have that name in status.addresses. Each other name must be in ` +
      "the status.addresses of that Machine alone, or be the address of one of its claims."
    );
  }

  private holdersOf(name: AltName): string[] {
    return [...(this.assigned.having(name).size > 0 ? this.assigned : this.reported).having(name)];
  }
}
