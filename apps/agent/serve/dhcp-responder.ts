import { type Answer, addressAskedFor, decide, isAnswer } from "#dhcp/decide";
import type { Mac } from "#dhcp/mac";
import type { Message } from "#dhcp/message";
import { SERVER_PORT } from "#dhcp/protocol";
import { isPortMac } from "#link/mac";
import { type AddressChecks, LISTEN_MS } from "./address-checks.js";
import type { Binding } from "./block.js";
import type { Drop } from "./counters.js";
import { isTakenByRival, type Pool } from "./pools.js";
import { Recent } from "./recent.js";
import { Retries, standbyDelayMs } from "./retries.js";
import { destinationOf, type Shared, type Station } from "./station.js";
import { WaitingRoom } from "./waiting-room.js";

const MIN_RETRY_MS = 1000;
/** How long a stand-by that has stepped in answers the rest of that exchange at once. */
const FOLLOW_MS = 10_000;
const TRACKED_MACS = 8192;
const SOURCE_MAC = 6;

/** A request that was put off comes through again, further on, and is decided afresh. */
type Stage = "Arrived" | "StoodBy" | "Checked";

/** A sibling's OFFER settles a DISCOVER; its ACK or NAK, anything else. */
const turnOf = ({ chaddr, type }: Message) => chaddr * 2 + Number(type === "DISCOVER" || type === "OFFER");

/** Equal for two requests that ask the same thing, whatever their `xid` and `secs`. */
function questionOf(request: Message): number {
  if (request.type === "DISCOVER") return -1;
  return request.type === "INFORM" ? -2 : addressAskedFor(request) * 2 + Number(request.serverId !== 0);
}

/** DHCP on one segment: whether this node answers, and when. What the answer is, `decide` says. */
export class DhcpResponder {
  private readonly retries = new Retries(MIN_RETRY_MS, TRACKED_MACS);
  /** When this stand-by stepped in for each MAC. */
  private readonly following = new Recent<Mac, number>(TRACKED_MACS);
  private readonly room: WaitingRoom;

  constructor(
    private readonly shared: Shared,
    private readonly station: Station,
    private readonly checks: AddressChecks,
  ) {
    this.room = new WaitingRoom(shared);
  }

  handle(frame: Buffer, at: number, length: number, stage: Stage = "Arrived"): Drop | undefined {
    const { request, table, inTouch } = this.shared;
    const { pools, mac } = this.station;
    const fault = request.read(frame, at, length);
    if (fault) return fault;
    if (request.isReply && isPortMac(frame, at + SOURCE_MAC)) this.siblingAnswered(request);
    if (request.isReply && request.chaddr === mac) this.station.lookout?.hearOffer(frame, at, length);
    if (request.isReply || request.envelope.targetPort !== SERVER_PORT) return "NotARequest";
    const destination = destinationOf(frame, at, mac);
    if (destination === "Other") return "OtherDestination";

    const binding = table.find(request.chaddr, pools);
    const pool = binding && pools.poolOf(binding);
    if (!binding || !pool) {
      if (isPortMac(frame, at + SOURCE_MAC)) return "SiblingProbe";
      this.shared.onUnknownMac?.(request.chaddr);
      return "UnknownMac";
    }
    if (pool.rivals.length > 0 && isTakenByRival(binding, pool, table.blocks)) return "SegmentShared";
    const verdict = decide(request, binding, pool.subnet);
    if (verdict === "Declined") {
      this.shared.onDecline(binding, pool);
      if (request.requested === binding.address) this.station.lookout?.hearDecline(binding);
    }
    if (!isAnswer(verdict)) return verdict;
    if (verdict === "NAK" && !inTouch) return "OutOfTouch";

    const asStandby = pool.role === "Standby" && destination !== "Own";
    if (asStandby && stage === "Arrived" && !this.isFollowing(request.chaddr)) {
      return this.standBy(frame.subarray(at, at + length));
    }
    if (!inTouch && stage !== "Checked" && request.type !== "INFORM") {
      return this.check(frame.subarray(at, at + length), binding);
    }
    this.send(verdict, binding, pool, asStandby);
    return undefined;
  }

  close(): void {
    this.room.close();
  }

  private standBy(frame: Buffer): Drop | undefined {
    const { request } = this.shared;
    if (!this.retries.hear(request.chaddr, questionOf(request), performance.now())) return "StandingBy";
    const delay = standbyDelayMs(this.station.mac, request.chaddr);
    return this.room.hold(turnOf(request), delay, frame, (copy) => this.handle(copy, 0, copy.length, "StoodBy"));
  }

  private check(frame: Buffer, { address, mac }: Binding): Drop | undefined {
    const { request } = this.shared;
    const check = this.checks.start(address, mac, request.serverId !== 0, performance.now());
    return this.room.hold(turnOf(request), LISTEN_MS, frame, (copy) =>
      check.contested ? "AddressInUse" : this.handle(copy, 0, copy.length, "Checked"),
    );
  }

  private isFollowing(mac: Mac): boolean {
    return performance.now() - (this.following.get(mac) ?? -Infinity) < FOLLOW_MS;
  }

  private siblingAnswered(reply: Message): void {
    this.retries.forget(reply.chaddr);
    this.room.release(turnOf(reply), "SiblingAnswered");
  }

  /** A stand-by broadcasts, so that the others hear it and keep quiet. */
  private send(answer: Answer, holder: Binding, { subnet }: Pool, broadcast: boolean): void {
    const { request, writer, counters } = this.shared;
    const sender = this.station;
    const { socket } = sender;
    socket.send(writer.write(socket.output, socket.slot, { answer, request, holder, subnet, sender, broadcast }));
    counters.answered[answer]++;
    if (!broadcast) return;

    counters.standbyAnswers++;
    this.retries.forget(holder.mac);
    if (answer === "ACK") this.following.delete(holder.mac);
    else if (!this.isFollowing(holder.mac)) this.following.set(holder.mac, performance.now());
  }
}
