import { FIELD, OPTION, OVERLOAD_FILE, OVERLOAD_SNAME } from "./protocol.js";

/** The longest message that can be read. It is more than any frame that a socket delivers. */
export const MAX_READABLE = 4096;

/** The options of one message, each joined from its pieces (RFC 3396). Reading another message replaces them. */
export class OptionReader {
  /** Every value, each at `start(code)`. */
  readonly bytes = Buffer.alloc(MAX_READABLE);
  /** 0 for an option that is absent. */
  private readonly starts = new Uint16Array(256);
  private readonly sizes = new Uint16Array(256);
  private readonly pieces = new Uint32Array(MAX_READABLE / 2);
  private count = 0;
  private overload = 0;

  /** Reads the message between `at` and `end`. False if an option runs past the end of its field. */
  read(frame: Buffer, at: number, end: number): boolean {
    this.starts.fill(0);
    this.sizes.fill(0);
    this.count = 0;
    this.overload = 0;
    if (!this.scan(frame, at + FIELD.options, end)) return false;
    const { overload } = this;
    if (overload & OVERLOAD_FILE && !this.scan(frame, at + FIELD.file, at + FIELD.cookie)) return false;
    if (overload & OVERLOAD_SNAME && !this.scan(frame, at + FIELD.sname, at + FIELD.file)) return false;
    this.join(frame);
    return true;
  }

  has(code: number): boolean {
    return this.starts[code] !== 0;
  }

  start(code: number): number {
    return this.starts[code]!;
  }

  size(code: number): number {
    return this.sizes[code]!;
  }

  /** The option's first `size` bytes as an integer, or 0 if it has fewer. */
  integer(code: number, size: 1 | 2 | 4): number {
    return this.size(code) < size ? 0 : this.bytes.readUIntBE(this.start(code), size);
  }

  /** A copy, to keep. */
  toMap(): Map<number, Buffer> {
    const codes = [...this.starts.keys()]
      .filter((code) => this.has(code))
      .sort((a, b) => this.start(a) - this.start(b));
    const value = (code: number) => this.bytes.subarray(this.start(code), this.start(code) + this.size(code));
    return new Map(codes.map((code) => [code, Buffer.from(value(code))]));
  }

  private scan(frame: Buffer, from: number, end: number): boolean {
    for (let at = from; at < end && frame[at] !== OPTION.end; ) {
      const code = frame[at]!;
      if (code === OPTION.pad) {
        at++;
        continue;
      }
      if (at + 2 > end || at + 2 + frame[at + 1]! > end) return false;
      const size = frame[at + 1]!;
      if (code === OPTION.overload && size === 1) this.overload = frame[at + 2]!;
      this.pieces[this.count++] = at;
      this.sizes[code]! += size;
      at += 2 + size;
    }
    return true;
  }

  private join(frame: Buffer): void {
    const { bytes, starts, sizes } = this;
    let free = 1;
    for (let i = 0; i < this.count; i++) {
      const at = this.pieces[i]!;
      const code = frame[at]!;
      const size = frame[at + 1]!;
      if (starts[code] === 0) {
        starts[code] = free;
        free += sizes[code]! + 1;
        sizes[code] = 0;
      }
      const to = starts[code]! + sizes[code]!;
      for (let j = 0; j < size; j++) bytes[to + j] = frame[at + 2 + j]!;
      sizes[code]! += size;
    }
  }
}
