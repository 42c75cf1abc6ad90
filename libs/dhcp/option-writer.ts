import { FIELD, MAGIC_COOKIE, MIN_MESSAGE, OPTION, OVERLOAD_FILE, OVERLOAD_SNAME } from "./protocol.js";

const MAX_PIECE = 255;
const OVERLOAD_SIZE = 3;
// The fields that hold options, in the order in which a reader joins them.
const OPTIONS = 0;
const FILE = 1;
const SNAME = 2;

/** Clients that know these options must join their pieces. Others may not, so they are split only past 255 bytes. */
const isAlwaysJoined = (code: number) =>
  code === OPTION.domainSearch || code === OPTION.routes || code === OPTION.microsoftRoutes;

/** Lays out the options of one message after another. An option is written whole or not at all. */
export class OptionWriter {
  private frame: Buffer = Buffer.alloc(0);
  private at = 0;
  /** For each field: where the next option goes, and where options must stop to leave room for the end mark. */
  private readonly next = new Uint32Array(3);
  private readonly limit = new Uint32Array(3);
  private readonly scratch = Buffer.alloc(MAX_PIECE);

  /** Blanks a message at `at` that may grow to `maxLength` bytes. */
  begin(frame: Buffer, at: number, maxLength: number): void {
    this.frame = frame;
    this.at = at;
    Uint8Array.prototype.fill.call(frame, 0, at, at + MIN_MESSAGE);
    frame.writeUInt32BE(MAGIC_COOKIE, at + FIELD.cookie);
    this.next[OPTIONS] = at + FIELD.options;
    this.limit[OPTIONS] = at + maxLength - OVERLOAD_SIZE - 1;
    this.next[FILE] = at + FIELD.file;
    this.limit[FILE] = at + FIELD.cookie - 1;
    this.next[SNAME] = at + FIELD.sname;
    this.limit[SNAME] = at + FIELD.file - 1;
  }

  /** False if there is no room. With `overload`, `file` and `sname` count as room. */
  put(code: number, bytes: Uint8Array, start: number, size: number, overload = false): boolean {
    const last = overload ? SNAME : OPTIONS;
    if (size <= MAX_PIECE) {
      for (let field = OPTIONS; field <= last; field++) {
        if (this.room(field) < size + 2) continue;
        this.piece(field, code, bytes, start, size);
        return true;
      }
      if (size === 0 || !isAlwaysJoined(code)) return false;
    }
    let capacity = 0;
    for (let field = OPTIONS; field <= last; field++) capacity += this.capacity(field);
    if (capacity < size) return false;
    let done = 0;
    for (let field = OPTIONS; field <= last; field++)
      done += this.spread(field, code, bytes, start + done, size - done);
    return true;
  }

  putInteger(code: number, value: number, size: 1 | 2 | 4): boolean {
    this.scratch.writeUIntBE(value, 0, size);
    return this.put(code, this.scratch, 0, size);
  }

  /** For ASCII of at most 255 characters. */
  putText(code: number, text: string, overload = false): boolean {
    const size = Math.min(text.length, MAX_PIECE);
    for (let i = 0; i < size; i++) this.scratch[i] = text.charCodeAt(i);
    return this.put(code, this.scratch, 0, size, overload);
  }

  /** Puts an ASCII name in `file`, which then takes no option. False if it is too long for that field. */
  putFile(name: string): boolean {
    if (name.length > this.room(FILE)) return false;
    this.frame.write(name, this.next[FILE]!, "latin1");
    this.limit[FILE] = this.next[FILE]!;
    return true;
  }

  /** Keeps room for the option that `finish` writes last. False if there is not enough. */
  reserve(size: number): boolean {
    if (size > this.capacity(OPTIONS)) return false;
    this.limit[OPTIONS]! -= size + 2 * Math.ceil(size / MAX_PIECE);
    return true;
  }

  /** Ends the message, with a reserved option if given, and returns its length. */
  finish(code?: number, bytes?: Uint8Array, start = 0, size = 0): number {
    const { frame, next, at } = this;
    const usedFile = next[FILE] !== at + FIELD.file;
    const usedSname = next[SNAME] !== at + FIELD.sname;
    this.limit[OPTIONS] = frame.length;
    if (usedFile) frame[next[FILE]!] = OPTION.end;
    if (usedSname) frame[next[SNAME]!] = OPTION.end;
    if (usedFile || usedSname) {
      this.putInteger(OPTION.overload, (usedFile ? OVERLOAD_FILE : 0) | (usedSname ? OVERLOAD_SNAME : 0), 1);
    }
    if (code && bytes) this.spread(OPTIONS, code, bytes, start, size);
    frame[next[OPTIONS]!] = OPTION.end;
    return Math.max(next[OPTIONS]! + 1 - at, MIN_MESSAGE);
  }

  private room(field: number): number {
    return this.limit[field]! - this.next[field]!;
  }

  /** How many bytes of one option's value the field can still take, in pieces. */
  private capacity(field: number): number {
    const room = this.room(field);
    return Math.floor(room / (MAX_PIECE + 2)) * MAX_PIECE + Math.max((room % (MAX_PIECE + 2)) - 2, 0);
  }

  /** Writes as much as the field takes, and returns how much that was. */
  private spread(field: number, code: number, bytes: Uint8Array, start: number, size: number): number {
    const total = Math.min(size, this.capacity(field));
    for (let done = 0; done < total; done += MAX_PIECE) {
      this.piece(field, code, bytes, start + done, Math.min(total - done, MAX_PIECE));
    }
    return total;
  }

  private piece(field: number, code: number, bytes: Uint8Array, start: number, size: number): void {
    const { frame } = this;
    const at = this.next[field]!;
    frame[at] = code;
    frame[at + 1] = size;
    for (let i = 0; i < size; i++) frame[at + 2 + i] = bytes[start + i]!;
    this.next[field] = at + 2 + size;
  }
}
