import { isIPv4 } from "node:net";
import SeqBuffer from "dhcp/lib/seqbuffer.js";
import type { CustomOption } from "#api/kinds";
import { codeNamed, type Definition, definitionOf } from "./dictionary.js";
import { OPTION } from "./protocol.js";

/** With the headers and the options that every reply has, this is about what one Ethernet frame holds. */
const MAX_OPTION_BYTES = 1024;

const SET_BY_FIELD: Record<number, string> = {
  1: "ipv4Config.cidr",
  3: "ipv4Config.router",
  6: "ipv4Config.dns",
  12: "a claim's vmName or ipv4Config.reservations[].hostname",
  15: "ipv4Config.domainName",
  26: "ipv4Config.mtu",
  42: "ipv4Config.ntp",
  51: "ipv4Config.leaseTime",
  54: "ipv4Config.serverIP",
  58: "ipv4Config.leaseTime",
  59: "ipv4Config.leaseTime",
  119: "ipv4Config.domainSearch",
  121: "ipv4Config.routes",
  249: "ipv4Config.routes",
};
const PART_OF_PROTOCOL = new Set([50, 52, 53, 55, 56, 57, 61, 80, 82, 118]);
const ADDRESS_PAIRS = new Set([21, 33]);

const INTEGERS = {
  UInt8: { size: 1, min: 0, max: 0xff },
  UInt16: { size: 2, min: 0, max: 0xffff },
  UInt32: { size: 4, min: 0, max: 0xffffffff },
  Int32: { size: 4, min: -0x80000000, max: 0x7fffffff },
};

class Refusal extends Error {}

/** A pool's custom option as it goes on the wire, or why it cannot be sent. `boot`: the pool has that field. */
export function encodeOption(
  option: CustomOption,
  { boot = false } = {},
): { code: number; hex: string } | { error: string } {
  try {
    const code = codeOf(option);
    if (boot && code === OPTION.bootFile) throw new Refusal("comes from ipv4Config.boot; set that instead");
    return { code, hex: bytesOf(code, option).toString("hex") };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    const subject = option.name === undefined ? (option.code ?? "without a name") : show(option.name);
    return { error: `option ${subject} ${error.message}` };
  }
}

function codeOf({ name, code: given }: CustomOption): number {
  if ((name === undefined) === (given === undefined)) throw new Refusal("needs exactly one of name and code");
  const code = name === undefined ? given : codeNamed(name);
  if (code === undefined) throw new Refusal("is not a known name; give its code instead");
  if (!Number.isInteger(code) || code < 1 || code > 254) throw new Refusal("is not a code from 1 to 254");
  if (SET_BY_FIELD[code]) throw new Refusal(`comes from ${SET_BY_FIELD[code]}; set that instead`);
  if (PART_OF_PROTOCOL.has(code)) throw new Refusal("is part of the DHCP exchange itself and cannot be set");
  return code;
}

function bytesOf(code: number, { value = null, hex }: CustomOption): Buffer {
  if ((value === null) === (hex === undefined)) throw new Refusal("needs exactly one of value and hex");
  const definition = definitionOf(code);
  const bytes = hex === undefined ? fromValue(value, definition) : fromHex(hex);
  if (bytes.length > MAX_OPTION_BYTES) {
    throw new Refusal(`is ${bytes.length} bytes long; the most is ${MAX_OPTION_BYTES}`);
  }
  if (hex === undefined && ADDRESS_PAIRS.has(code) && bytes.length % 8 !== 0) {
    throw new Refusal("takes addresses in pairs");
  }
  return bytes;
}

function fromHex(hex: string): Buffer {
  if (!/^([0-9a-f]{2}[: ]?)*$/i.test(hex)) throw new Refusal(`needs hex such as 01:04:c0:a8, not ${show(hex)}`);
  return Buffer.from(hex.replace(/[: ]/g, ""), "hex");
}

function fromValue(value: unknown, definition: Definition | undefined): Buffer {
  switch (definition?.type) {
    case "IP":
      return address(Array.isArray(value) && value.length === 1 ? value[0] : value);
    case "IPs":
      return Buffer.concat(listOf(value).map(address));
    case "UInt8":
    case "UInt16":
    case "UInt32":
    case "Int32":
      return definition.enum ? choice(value, definition.enum) : integer(value, definition.type);
    case "UInt8s":
      if (!Array.isArray(value)) throw new Refusal(`takes hex, or a list of bytes as its value, not ${show(value)}`);
      return Buffer.concat(listOf(value).map((item) => integer(item, "UInt8")));
    case "UInt16s":
      return Buffer.concat(listOf(value).map((item) => integer(item, "UInt16")));
    case "ASCII":
      return text(value, "takes text");
    default:
      return text(value, "has no known type, so it takes hex, or text as its value");
  }
}

/** A YAML list, or items between commas or spaces as other servers' files have them. */
function listOf(value: unknown): unknown[] {
  const items: unknown[] = typeof value === "string" ? value.split(/[\s,]+/).filter(Boolean) : [value].flat();
  if (items.length === 0) throw new Refusal("needs at least one item");
  return items;
}

function text(value: unknown, expected: string): Buffer {
  if (typeof value !== "string") throw new Refusal(`${expected}, not ${show(value)}`);
  if (value === "") throw new Refusal("cannot be empty");
  // The package's own writer would mangle anything beyond ASCII.
  return Buffer.from(value);
}

function address(value: unknown): Buffer {
  if (typeof value !== "string" || !isIPv4(value.trim())) {
    throw new Refusal(`takes an IPv4 address such as 10.20.0.1, not ${show(value)}`);
  }
  const bytes = Buffer.alloc(4);
  new SeqBuffer(bytes).addIP(value.trim());
  return bytes;
}

function integer(value: unknown, type: keyof typeof INTEGERS): Buffer {
  const { size, min, max } = INTEGERS[type];
  const number = typeof value === "string" && /^\s*(-?\d+|0x[0-9a-f]+)\s*$/i.test(value) ? Number(value) : value;
  if (typeof number !== "number" || !Number.isInteger(number) || number < min || number > max) {
    throw new Refusal(`takes a whole number from ${min} to ${max}, not ${show(value)}`);
  }
  const bytes = Buffer.alloc(size);
  new SeqBuffer(bytes)[`add${type}`](number);
  return bytes;
}

/** One of a few numbers, each of which also has a word. 0 and 1 are also false and true. */
function choice(value: unknown, words: Record<number, string>): Buffer {
  const isFlag = 0 in words;
  const given = ["string", "number", "boolean"].includes(typeof value) ? String(value).trim().toLowerCase() : "";
  for (const [number, word] of Object.entries(words)) {
    if (given === number || given === word.toLowerCase() || (isFlag && given === String(number === "1"))) {
      return integer(number, "UInt8");
    }
  }
  const choices = Object.entries(words).map(([number, word]) => `${word} (${number})`);
  throw new Refusal(`takes ${isFlag ? "true or false" : `one of ${choices.join(", ")}`}, not ${show(value)}`);
}

function show(value: unknown): string {
  const json = JSON.stringify(value) ?? "nothing";
  return json.length > 66 ? `${json.slice(0, 63)}...` : json;
}
