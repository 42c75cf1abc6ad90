import type { NeighbourOrder, NeighbourReport } from "#api/kinds";
import { type Address, toAddress } from "#ipam/address";
import { arpSender, writeArpProbe } from "#link/arp";
import type { Lan, Membership } from "../lan/lan.js";

/** Probes in a row, and not time, so that a stall of this process is not taken for the neighbour's silence. */
const MISSES = 5;

/** One silent node that this agent listens for. */
export class Neighbour {
  result: NeighbourReport["result"] | undefined;
  private readonly address: Address;
  private readonly lan: Membership;
  private unanswered = 0;

  constructor(
    readonly order: NeighbourOrder,
    lan: Pick<Lan, "join">,
    private readonly onChange: () => void,
  ) {
    this.address = toAddress(order.address);
    this.lan = lan.join(this.address, {
      onArp: (input, offset) => {
        if (arpSender(input, offset) === this.address && this.isAble) this.start("Heard");
      },
    });
  }

  /** Judges the probes so far, and sends the next. */
  probe(connected: boolean): void {
    const { place, socket } = this.lan;
    if (!place || !socket || !this.isAble) return this.start("NoInterface");
    // An agent that is cut off may be the one that is missing, and must not say otherwise when it returns.
    if (!connected) return this.start(undefined);
    if (this.result === "NoInterface") this.start(undefined);
    if (this.unanswered++ >= MISSES) this.set("Missed");
    const mac = Buffer.from(place.mac.replaceAll(":", ""), "hex");
    socket.send(writeArpProbe(socket.output, socket.slot, mac, this.address));
  }

  stop(): void {
    this.lan.leave();
  }

  private get isAble(): boolean {
    const { place } = this.lan;
    return place !== undefined && place.up && place.address !== this.address;
  }

  private start(result: Neighbour["result"]): void {
    this.unanswered = 0;
    this.set(result);
  }

  private set(result: Neighbour["result"]): void {
    if (result === this.result) return;
    this.result = result;
    this.onChange();
  }
}
