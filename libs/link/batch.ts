import { addressOf } from "./libc.js";

export const BATCH_SIZE = 64;
/** The longest frame that can be received or sent. DHCP needs 1514 bytes at most. */
export const SLOT_SIZE = 2048;

// struct mmsghdr and struct iovec
const HEADER_SIZE = 64;
const HEADER_VECTOR = 16;
const HEADER_VECTOR_COUNT = 24;
const HEADER_FLAGS = 48;
const HEADER_LENGTH = 56;
const VECTOR_SIZE = 16;
const VECTOR_LENGTH = 8;
const MSG_TRUNC = 0x20;

/** The memory that recvmmsg or sendmmsg works on: a slot for each frame, and the structs that point at the slots. */
export class Batch {
  readonly frames = Buffer.alloc(BATCH_SIZE * SLOT_SIZE);
  readonly #headers = Buffer.alloc(BATCH_SIZE * HEADER_SIZE);
  readonly #vectors = Buffer.alloc(BATCH_SIZE * VECTOR_SIZE);
  readonly #tails: Buffer[] = [];

  constructor() {
    for (let i = 0; i < BATCH_SIZE; i++) {
      this.#vectors.writeBigUInt64LE(addressOf(this.frames) + BigInt(i * SLOT_SIZE), i * VECTOR_SIZE);
      this.setLength(i, SLOT_SIZE);
      const header = this.#headers.subarray(i * HEADER_SIZE);
      header.writeBigUInt64LE(addressOf(this.#vectors) + BigInt(i * VECTOR_SIZE), HEADER_VECTOR);
      header.writeUInt32LE(1, HEADER_VECTOR_COUNT);
      this.#tails.push(header);
    }
  }

  /** The headers of slot `i` and those after it. */
  headersFrom(i: number): Buffer {
    return this.#tails[i]!;
  }

  setLength(i: number, length: number): void {
    this.#vectors.writeUInt32LE(length, i * VECTOR_SIZE + VECTOR_LENGTH);
  }

  receivedLength(i: number): number {
    return this.#headers.readUInt32LE(i * HEADER_SIZE + HEADER_LENGTH);
  }

  isTruncated(i: number): boolean {
    return (this.#headers.readUInt32LE(i * HEADER_SIZE + HEADER_FLAGS) & MSG_TRUNC) !== 0;
  }
}
