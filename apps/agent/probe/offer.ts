import type { Reply } from "#dhcp/client";
import { definitionOf } from "#dhcp/dictionary";
import { OPTION } from "#dhcp/protocol";
import { formatAddress } from "#ipam/address";

const MAX_OFFER_TEXT = 256;
const MAX_VALUE_BYTES = 48;

/** Parts of the exchange, which say nothing of the server's settings. */
const UNTOLD = new Set<number>([
  OPTION.overload,
  OPTION.messageType,
  OPTION.serverId,
  OPTION.renewalTime,
  OPTION.rebindingTime,
  OPTION.clientId,
]);

/** An offer as one line that is safe in a terminal, whatever the server sent. */
export function describeOffer({ address, options }: Pick<Reply, "address" | "options">): string {
  const settings = [...options]
    .filter(([code]) => !UNTOLD.has(code))
    .sort(([a], [b]) => a - b)
    .map(([code, value]) => `${definitionOf(code)?.name ?? `Option ${code}`} ${show(code, value)}`);
  const text = [address, ...settings].join("; ");
  return text.length > MAX_OFFER_TEXT ? `${text.slice(0, MAX_OFFER_TEXT - 3)}...` : text;
}

function show(code: number, whole: Buffer): string {
  const value = whole.subarray(0, MAX_VALUE_BYTES);
  const type = code === OPTION.routes || code === OPTION.domainSearch ? undefined : definitionOf(code)?.type;
  if (type === "ASCII") return JSON.stringify(value.toString("latin1").replace(/[^ -~]/g, "?"));
  if ((type === "IP" || type === "IPs") && value.length % 4 === 0) {
    return Array.from({ length: value.length / 4 }, (_, i) => formatAddress(value.readUInt32BE(i * 4))).join(", ");
  }
  if (type === `UInt${value.length * 8}`) return String(value.readUIntBE(0, value.length));
  return `0x${value.toString("hex")}`;
}
