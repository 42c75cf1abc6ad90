import { randomInt } from "node:crypto";
import { accept, buildRequest, type Reply, type Request, readReply } from "#dhcp/client";
import type { PacketSocket } from "#link/socket";
import { eventually, type Patience } from "./eventually.js";
import type { Host } from "./host.js";
import { openSocketOn } from "./socket.js";

/** A bound, so that reading ends during a flood. */
const BATCHES_IN_A_FULL_BUFFER = 256;

/** Without an `xid`, it gets a random one. */
export type WireRequest = Omit<Request, "xid"> & { xid?: number };

/** Sends any frame from a machine's interface, and records the ARP and DHCP frames that arrive there. */
export class Wire {
  readonly socket: PacketSocket;
  readonly #frames: Buffer[] = [];
  readonly #replies: Reply[] = [];

  static open(host: Host, device = "eth0"): Wire {
    return new Wire(host, device);
  }

  private constructor(host: Host, device: string) {
    this.socket = openSocketOn(host, device, {
      onFrame: (input, offset, length) => {
        const frame = Buffer.from(input.subarray(offset, offset + length));
        const reply = readReply(frame);
        this.#frames.push(frame);
        if (reply) this.#replies.push(reply);
      },
      onError(error) {
        throw error;
      },
    });
  }

  /** Includes those that the event loop has yet to read: a client's lease can be seen before then. */
  get frames(): Buffer[] {
    this.socket.receive(BATCHES_IN_A_FULL_BUFFER);
    return this.#frames;
  }

  /** Those of the frames that come from a DHCP server. */
  get replies(): Reply[] {
    this.socket.receive(BATCHES_IN_A_FULL_BUFFER);
    return this.#replies;
  }

  send(frame: Uint8Array): void {
    this.socket.sendFrame(frame);
  }

  /** Sends a DHCP request once, and gives its `xid`. */
  request({ xid = randomInt(2 ** 32), ...request }: WireRequest): number {
    this.send(buildRequest({ ...request, xid }));
    return xid;
  }

  /** The replies so far with this `xid`. */
  answers(xid: number): Reply[] {
    return this.replies.filter((reply) => reply.xid === xid);
  }

  /** Sends a DHCP request once, and waits for the first reply to it. */
  ask(request: WireRequest, patience?: Patience): Promise<Reply> {
    const seen = this.replies.length;
    const xid = this.request(request);
    // A second server's OFFER may come after the REQUEST has gone.
    const fits = (reply: Reply) => reply.xid === xid && (reply.type === "OFFER") === (request.type === "DISCOVER");
    const first = () => {
      const reply = this.replies.slice(seen).find(fits);
      if (!reply) throw new Error(`no answer to the ${request.type} of ${request.mac}`);
      return reply;
    };
    return eventually(first, { intervalMs: 2, ...patience });
  }

  /** A whole exchange with no retry, so success means a lease on the first try. Gives the ACK. */
  async lease(mac: string, patience?: Patience): Promise<Reply> {
    const offer = await this.ask({ type: "DISCOVER", mac }, patience);
    const reply = await this.ask(accept(offer), patience);
    if (reply.type !== "ACK") throw new Error(`${mac} was offered ${offer.address}, then refused it`);
    return reply;
  }

  close(): void {
    this.socket.close();
  }
}
