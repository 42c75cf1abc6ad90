import type { Lease } from "./kinds.js";

/** How far behind its holder's clock may be. */
const CLOCK_SKEW_MS = 60_000;

/** Whether a Lease may still be held, when it is seen for the first time and only its own time can date it. */
export function seemsHeld(lease: Lease | undefined, now: number): boolean {
  const { holderIdentity, renewTime = "", leaseDurationSeconds = 0 } = lease?.spec ?? {};
  const longDead = now - Date.parse(renewTime) > leaseDurationSeconds * 1000 + CLOCK_SKEW_MS;
  return Boolean(holderIdentity) && !longDead;
}
