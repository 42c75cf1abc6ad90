import { constants } from "node:os";
import { Batch, BATCH_SIZE, SLOT_SIZE } from "./batch.js";
import { addressedTo, DHCP_AND_ARP, INSTRUCTION_SIZE } from "./bpf.js";
import * as libc from "./libc.js";
import { findLink, watchLinks } from "./links.js";
import { report, whenReadable } from "./poll.js";
import { attempt } from "./problem.js";

export interface Handlers {
  /** An Ethernet frame of ARP or DHCP, whatever its destination. The bytes are overwritten after the call. */
  onFrame: (input: Buffer, offset: number, length: number) => void;
  /** A handler threw, or the socket could not be read. The socket carries on. */
  onError: (error: unknown) => void;
  /** The interface was deleted, and the socket has closed itself. */
  onGone?: () => void;
}

/** Counts of frames since the socket was opened. */
export interface SocketStats {
  /** Given to `onFrame`. */
  received: number;
  sent: number;
  /** Lost because the receive buffer was full. */
  kernelDropped: number;
  /** Longer than a slot, and not given to `onFrame`. */
  truncated: number;
  /** Refused by the kernel: the link was down or congested, or the frame exceeded its MTU. */
  unsent: number;
}

/** After this many, timers and other sockets get their turn. */
export const BATCHES_PER_WAKE = 4;
/** Holds several thousand requests, for a whole site that powers on at once. */
const BUFFER_BYTES = 4 * 1024 * 1024;

const ETH_P_ALL = 3;
const ETH_P_ARP = 0x0806;
const SOL_SOCKET = 1;
const SO_RCVBUF = 8;
const SO_RCVBUFFORCE = 33;
const SO_ATTACH_FILTER = 26;
const SOL_PACKET = 263;
const PACKET_STATISTICS = 6;

/**
 * Receives and sends whole Ethernet frames on one interface, with no allocation for each.
 * To send, write a frame into `output` at `slot`, then call `send` with its length.
 */
export class PacketSocket {
  readonly #inbox = new Batch();
  readonly #outbox = new Batch();
  /** Holds the send slots, each of SLOT_SIZE bytes. They keep what earlier frames left in them. */
  readonly output = this.#outbox.frames;
  readonly #stats: SocketStats = { received: 0, sent: 0, kernelDropped: 0, truncated: 0, unsent: 0 };
  readonly #index: number;
  readonly #handlers: Handlers;
  readonly #fd: number;
  readonly #release: () => void;
  #stopWatching: (() => void) | undefined;
  #queued = 0;
  #batching = false;
  #closed = false;

  /**
   * Opens a socket on the interface with this index, or throws a LinkError.
   * `arpOnly` is for the host's own interfaces, whose other traffic then never meets the socket.
   */
  constructor(index: number, handlers: Handlers, { arpOnly = false } = {}) {
    this.#index = index;
    this.#handlers = handlers;
    this.#fd = attempt({ action: "open a packet socket", capability: "NET_RAW", module: "af_packet" }, () =>
      libc.openSocket(libc.AF_PACKET, (fd) => listen(fd, index, arpOnly)),
    );
    this.#release = whenReadable(this.#fd, () => this.receive(BATCHES_PER_WAKE), handlers.onError);
  }

  /** Where in `output` to write the next frame. It moves with each `send`. */
  get slot(): number {
    return this.#queued * SLOT_SIZE;
  }

  /** Sends the frame at `slot`: with the rest of the batch inside `onFrame` or `batch`, and otherwise at once. */
  send(length: number): void {
    if (length > SLOT_SIZE) throw new RangeError(`a frame of ${length} bytes exceeds the limit of ${SLOT_SIZE}`);
    this.#outbox.setLength(this.#queued++, length);
    if (!this.#batching || this.#queued === BATCH_SIZE) this.#flush();
  }

  /** Copies a finished frame to `slot` and sends it. */
  sendFrame(frame: Uint8Array): void {
    this.output.set(frame, this.slot);
    this.send(frame.length);
  }

  /** Sends what `write` sends in as few system calls as possible. */
  batch(write: () => void): void {
    const outer = this.#batching;
    this.#batching = true;
    try {
      write();
    } finally {
      this.#batching = outer;
      if (!outer) this.#flush();
    }
  }

  stats(): SocketStats {
    if (!this.#closed) this.#collectDrops();
    return { ...this.#stats };
  }

  close(): void {
    if (this.#closed) return;
    this.#flush();
    this.#collectDrops();
    this.#closed = true;
    this.#stopWatching?.();
    this.#release();
  }

  /** Gives the waiting frames to `onFrame`, up to this many batches. The event loop does so unasked. */
  receive(batches: number): void {
    for (let round = 0; round < batches && !this.#closed; round++) {
      const count = libc.recvmmsg(this.#fd, this.#inbox.headersFrom(0), BATCH_SIZE, 0, null);
      if (count < 0) return this.#receiveFailed(libc.lastErrno());
      this.#batching = true;
      for (let i = 0; i < count && !this.#closed; i++) this.#deliver(i);
      this.#batching = false;
      this.#flush();
      if (count < BATCH_SIZE) return;
    }
  }

  #deliver(i: number): void {
    if (this.#inbox.isTruncated(i)) {
      this.#stats.truncated++;
      return;
    }
    this.#stats.received++;
    try {
      this.#handlers.onFrame(this.#inbox.frames, i * SLOT_SIZE, this.#inbox.receivedLength(i));
    } catch (error) {
      report(this.#handlers.onError, error);
    }
  }

  #receiveFailed(errno: number): void {
    if (errno === constants.errno.EAGAIN) return;
    if (errno !== constants.errno.ENETDOWN) throw new libc.SystemError("recvmmsg", errno);
    // The socket hears that its link went down, but not whether it is then deleted.
    this.#stopWatching ??= watchLinks(() => this.#checkLink(), this.#handlers.onError);
    this.#checkLink();
  }

  #checkLink(): void {
    const link = findLink(this.#index);
    if (!link) {
      this.close();
      this.#handlers.onGone?.();
    } else if (link.up) {
      this.#stopWatching?.();
      this.#stopWatching = undefined;
    }
  }

  #flush(): void {
    for (let next = 0; next < this.#queued; ) {
      const sent = this.#closed ? 0 : libc.sendmmsg(this.#fd, this.#outbox.headersFrom(next), this.#queued - next, 0);
      // A frame that is refused must not hold up those behind it. Its client will ask again.
      if (sent > 0) this.#stats.sent += sent;
      else this.#stats.unsent++;
      next += Math.max(sent, 1);
    }
    this.#queued = 0;
  }

  /** The kernel resets its count at each reading. */
  #collectDrops(): void {
    const counts = Buffer.alloc(8);
    libc.getsockopt(this.#fd, SOL_PACKET, PACKET_STATISTICS, counts, Uint32Array.of(counts.length));
    this.#stats.kernelDropped += counts.readUInt32LE(4);
  }
}

/** Binds last, so that no frame gets in ahead of the filter. */
function listen(fd: number, index: number, arpOnly: boolean): void {
  const set = (name: number, value: ArrayBufferView): number =>
    libc.setsockopt(fd, SOL_SOCKET, name, value, value.byteLength);

  const filter = arpOnly ? addressedTo(index) : DHCP_AND_ARP;
  const program = BigUint64Array.of(BigInt(filter.length / INSTRUCTION_SIZE), libc.addressOf(filter));
  libc.check("attach filter", set(SO_ATTACH_FILTER, program));

  // In a user namespace the size cannot be forced, and net.core.rmem_max caps it.
  const size = Int32Array.of(BUFFER_BYTES);
  if (set(SO_RCVBUFFORCE, size) < 0) libc.check("size buffer", set(SO_RCVBUF, size));

  // Only a socket for all protocols sees frames before the port drops them.
  const address = Buffer.alloc(20);
  address.writeUInt16LE(libc.AF_PACKET, 0);
  address.writeUInt16BE(arpOnly ? ETH_P_ARP : ETH_P_ALL, 2);
  address.writeInt32LE(index, 4);
  libc.check("bind", libc.bind(fd, address, address.length));
}
