import type { Mac } from "#dhcp/mac";
import type { Address } from "#ipam/address";
import { sendArpProbe } from "../probe/send.js";
import { Recent } from "./recent.js";
import type { Station } from "./station.js";
import { MAX_WAITING } from "./waiting-room.js";

/** How long to listen after a probe. An agent that is in touch answers well within it, and so wins. */
export const LISTEN_MS = 50;
const EXCHANGE_MS = 10_000;

export interface Check {
  holder: Mac;
  at: number;
  /** Whether another MAC has shown that it has the address. */
  contested: boolean;
}

/** For an agent that is out of touch: has an address gone to another machine meanwhile? */
export class AddressChecks {
  private readonly checks = new Recent<Address, Check>(MAX_WAITING);

  constructor(private readonly station: Station) {}

  /**
   * The verdict is in after LISTEN_MS. The probe for an offer also does for the REQUEST that takes it up:
   * a second one could reach the client while it checks the address itself, and look like a rival's.
   */
  start(address: Address, holder: Mac, followsOffer: boolean, now: number): Check {
    const last = this.checks.get(address);
    if (last?.holder === holder && now - last.at < (followsOffer ? EXCHANGE_MS : LISTEN_MS)) return last;
    const check = { holder, at: now, contested: false };
    this.checks.set(address, check);
    sendArpProbe(this.station, address);
    return check;
  }

  /** For the sender of every ARP frame. */
  hear(address: Address, mac: Mac): void {
    const check = this.checks.get(address);
    if (check && check.holder !== mac) check.contested = true;
  }
}
