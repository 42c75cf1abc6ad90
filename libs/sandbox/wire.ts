import { randomInt } from "node:crypto";
import type { PacketSocket } from "#link/socket";
import { type DhcpMessage, type DhcpRequest, type MessageType, parseMessage, requestFrame } from "./dhcp/frames.js";
import { eventually, type Patience } from "./eventually.js";
import type { Host } from "./host.js";
import { openSocketOn } from "./socket.js";

const ANSWERS = new Set<MessageType>(["OFFER", "ACK", "NAK"]);

/** Sends any frame from a machine's interface, and records the ARP and DHCP frames that arrive there. */
export class Wire {
  readonly frames: Buffer[] = [];
  /** Those of the frames that are DHCP. */
  readonly messages: DhcpMessage[] = [];
  readonly socket: PacketSocket;

  static open(host: Host, device = "eth0"): Wire {
    return new Wire(host, device);
  }

  private constructor(host: Host, device: string) {
    this.socket = openSocketOn(host, device, {
      onFrame: (input, offset, length) => {
        const frame = Buffer.from(input.subarray(offset, offset + length));
        const message = parseMessage(frame);
        this.frames.push(frame);
        if (message) this.messages.push(message);
      },
      onError(error) {
        throw error;
      },
    });
  }

  send(frame: Uint8Array): void {
    this.socket.sendFrame(frame);
  }

  /** Sends a DHCP request once, and gives its `xid`. */
  request({ xid = randomInt(2 ** 32), ...request }: DhcpRequest): number {
    this.send(requestFrame({ ...request, xid }));
    return xid;
  }

  /** The answers so far to the requests with this `xid`. */
  answers(xid: number): DhcpMessage[] {
    return this.messages.filter((message) => message.xid === xid && ANSWERS.has(message.type));
  }

  /** Sends a DHCP request once, and waits for the first answer that is not a second server's to an earlier one. */
  ask(request: DhcpRequest, patience?: Patience): Promise<DhcpMessage> {
    const earlier = new Set(this.messages);
    const xid = this.request(request);
    const fits = (answer: DhcpMessage) => (answer.type === "OFFER") === (request.type === "DISCOVER");
    const first = () => {
      const answer = this.answers(xid).find((candidate) => !earlier.has(candidate) && fits(candidate));
      if (!answer) throw new Error(`no answer to the ${request.type} of ${request.mac}`);
      return answer;
    };
    return eventually(first, { intervalMs: 2, ...patience });
  }

  /** A whole exchange with no retry, so success means a lease on the first try. Gives the ACK. */
  async lease(mac: string, patience?: Patience): Promise<DhcpMessage> {
    const { xid, address, server } = await this.ask({ type: "DISCOVER", mac }, patience);
    const answer = await this.ask({ type: "REQUEST", mac, xid, requested: address, server }, patience);
    if (answer.type !== "ACK") throw new Error(`${mac} was offered ${address}, then refused it`);
    return answer;
  }

  close(): void {
    this.socket.close();
  }
}
