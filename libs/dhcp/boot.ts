// Which file a client that boots from the network gets.
import type { Boot } from "#api/kinds";
import { type Address, toAddress } from "#ipam/address";
import type { OptionReader } from "./option-reader.js";
import { OPTION } from "./protocol.js";

export const HTTP_CLIENT = "HTTPClient";

/** Option 93, by IANA's list of processor architecture types. */
const FILE_OF_ARCHITECTURE: Record<number, Exclude<keyof Boot, "nextServer">> = {
  0: "bios",
  7: "uefiX64",
  // RFC 4578 has 7 and 9 the wrong way round, as its errata say. Most firmware sends 7, and some follows the misprint.
  9: "uefiX64",
  11: "uefiArm64",
  16: "httpX64",
  19: "httpArm64",
};

export interface BootChoice {
  /** 0 for none. */
  nextServer: Address;
  /** Empty for none. */
  file: string;
  /** UEFI takes a URL only from a server that calls itself HTTPClient too. */
  http: boolean;
}

/** Undefined if neither the pool nor the machine has `boot`, or the client is not booting from the network. */
export function chooseBoot(
  asked: OptionReader,
  pool: Boot | undefined,
  machine: Boot | undefined,
): BootChoice | undefined {
  if (!pool && !machine) return undefined;
  const ipxe = isIpxe(asked);
  const http = startsWith(asked, OPTION.vendorClass, HTTP_CLIENT);
  const pxe = asked.has(OPTION.architecture) || startsWith(asked, OPTION.vendorClass, "PXEClient");
  if (!ipxe && !http && !pxe) return undefined;

  const setting = (field: keyof Boot | undefined) => field && (machine?.[field] ?? pool?.[field]);
  const files = architecturesOf(asked).map((type) => setting(FILE_OF_ARCHITECTURE[type]));
  const file = (ipxe ? setting("ipxe") : undefined) ?? files.find(Boolean) ?? "";
  const nextServer = setting("nextServer");
  return { nextServer: nextServer ? toAddress(nextServer) : 0, file, http };
}

/** iPXE sends its user class bare, unless told to put the length first as RFC 3004 has it. */
const isIpxe = (asked: OptionReader) =>
  startsWith(asked, OPTION.userClass, "iPXE") || startsWith(asked, OPTION.userClass, "\x04iPXE");

function startsWith(asked: OptionReader, code: number, text: string): boolean {
  if (asked.size(code) < text.length) return false;
  const start = asked.start(code);
  for (let i = 0; i < text.length; i++) if (asked.bytes[start + i] !== text.charCodeAt(i)) return false;
  return true;
}

/** Without option 93, the vendor class has the type. The ROMs that give it in neither are all BIOSes. */
function architecturesOf(asked: OptionReader): number[] {
  const value = (code: number) => asked.bytes.subarray(asked.start(code), asked.start(code) + asked.size(code));
  const list = value(OPTION.architecture);
  if (list.length >= 2) return Array.from({ length: list.length >> 1 }, (_, i) => list.readUInt16BE(2 * i));
  const [, type = 0] = /:Arch:(\d{5})/.exec(value(OPTION.vendorClass).toString("latin1")) ?? [];
  return [Number(type)];
}
