import type { Address } from "#ipam/address";
import { type Outlet, sendArpProbe } from "./send.js";

/** A new port's first frame is easily lost, so the probe is repeated. */
const PROBES_AT_MS = [100, 1000];
/** Well under the time that a stopping Primary waits for its successor. */
const CLAIM_AFTER_MS = 200;
/** A machine that answers within this time had the address first. */
const FIRST_WITHIN_MS = 2000;

interface Claim {
  since: number;
  probed: boolean;
  timers: NodeJS.Timeout[];
}

/** Probes each `serverIP` before the agent answers for it. Every role does, so that a hand-over need not wait. */
export class ServerAddresses {
  private readonly claims = new Map<Address, Claim>();

  constructor(
    private readonly outlet: Outlet,
    private readonly onProbed: () => void,
  ) {}

  set(addresses: Address[], now: number): void {
    const wanted = new Set(addresses);
    for (const [address, { timers }] of this.claims) {
      if (wanted.has(address)) continue;
      for (const timer of timers) clearTimeout(timer);
      this.claims.delete(address);
    }
    for (const address of wanted) if (!this.claims.has(address)) this.claims.set(address, this.begin(address, now));
  }

  isProbed(address: Address): boolean {
    return this.claims.get(address)?.probed === true;
  }

  isNew(address: Address, now: number): boolean {
    return now - (this.claims.get(address)?.since ?? -Infinity) < FIRST_WITHIN_MS;
  }

  private begin(address: Address, now: number): Claim {
    const probe = () => sendArpProbe(this.outlet, address);
    const finish = () => {
      claim.probed = true;
      this.onProbed();
    };
    // Timers run before sockets are read. After a stall, an answer that came meanwhile must be heard first.
    const timers = [
      ...PROBES_AT_MS.map((ms) => setTimeout(probe, ms)),
      setTimeout(() => setImmediate(finish), CLAIM_AFTER_MS),
    ];
    const claim = { since: now, probed: false, timers };
    probe();
    return claim;
  }
}
