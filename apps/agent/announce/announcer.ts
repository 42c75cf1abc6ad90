import { isIPv4 } from "node:net";
import type { Logger } from "pino";
import type { AnnounceOrder } from "#api/kinds";
import { sameJson } from "#kube/same";
import type { Lan } from "../lan/lan.js";
import type { OwnState } from "../own-state.js";
import type { StateFolder } from "../state-folder.js";
import { Voice } from "./voice.js";

const FILE = "announce.json";

function parseOrders(data: unknown): AnnounceOrder[] {
  const isOrder = ({ cidr, addresses = [] }: AnnounceOrder) =>
    typeof cidr === "string" && addresses.every(({ address, rank }) => isIPv4(address) && rank === (rank & 127));
  if (Array.isArray(data) && data.every(isOrder)) return data as AnnounceOrder[];
  throw new Error("it holds no list of Service addresses");
}

/** Answers ARP for Services' addresses: by the saved orders at first, and by the NodeState's once that is heard. */
export class Announcer {
  private readonly voices = new Map<string, Voice>();
  private orders: AnnounceOrder[] = [];
  private stopped = false;

  constructor(
    private readonly own: OwnState,
    folder: StateFolder,
    private readonly lan: Lan,
    private readonly log: Logger,
  ) {
    this.follow(folder.load(FILE, parseOrders) ?? []);
    own.onChange(() => {
      const orders = own.spec && (own.spec.announce ?? []);
      if (!orders || this.stopped || sameJson(orders, this.orders)) return;
      folder.save(FILE, orders.length > 0 ? () => orders : undefined);
      this.follow(orders);
    });
  }

  /** The status stays, so that a restart does not cost the node its place among the candidates. */
  stop(): void {
    this.stopped = true;
    for (const voice of this.voices.values()) voice.close();
  }

  private follow(orders: AnnounceOrder[]): void {
    this.orders = orders;
    for (const [cidr, voice] of this.voices) {
      if (orders.some((order) => order.cidr === cidr)) continue;
      voice.close();
      this.voices.delete(cidr);
    }
    for (const order of orders) {
      const voice = this.voices.get(order.cidr) ?? new Voice(order.cidr, this.lan, this.log, () => this.report());
      this.voices.set(order.cidr, voice);
      voice.assign(order);
    }
    this.report();
  }

  private report(): void {
    const announce = this.orders.flatMap(({ cidr }) => this.voices.get(cidr)?.status ?? []);
    this.own.report({ announce: announce.length > 0 ? announce : undefined });
  }
}
