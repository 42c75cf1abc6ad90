import { isArp } from "#link/arp";
import { isAgentMac } from "#link/mac";
import { AddressChecks } from "./address-checks.js";
import { ArpResponder } from "./arp-responder.js";
import { DhcpResponder } from "./dhcp-responder.js";
import type { Shared, Station } from "./station.js";

const SOURCE_MAC = 6;

/** Answers or counts every frame that arrives on one segment. */
export class Responder {
  readonly arp: ArpResponder;
  private readonly dhcp: DhcpResponder;

  constructor(
    private readonly shared: Shared,
    readonly station: Station,
  ) {
    const checks = new AddressChecks(station);
    this.arp = new ArpResponder(shared, station, checks);
    this.dhcp = new DhcpResponder(shared, station, checks);
  }

  handle(frame: Buffer, at: number, length: number): void {
    const { counters } = this.shared;
    counters.received++;
    if (isAgentMac(frame, at + SOURCE_MAC) && this.station.lookout) this.station.lookout.company.heard = true;
    counters.drop(isArp(frame, at, length) ? this.arp.handle(frame, at, length) : this.dhcp.handle(frame, at, length));
  }

  close(): void {
    this.arp.close();
    this.dhcp.close();
  }
}
