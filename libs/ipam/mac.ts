const FORMS = /^(?:(?:[0-9a-f]{2}[:-]){5}[0-9a-f]{2}|(?:[0-9a-f]{4}\.){2}[0-9a-f]{4}|[0-9a-f]{12})$/;
const CANONICAL = /^(?:[0-9a-f]{2}:){5}[0-9a-f]{2}$/;

/** Lower case with colons, from any usual spelling. Undefined if it is not a MAC. */
export function canonicalMac(text: string): string | undefined {
  if (CANONICAL.test(text)) return text;
  const lower = text.trim().toLowerCase();
  return FORMS.test(lower) ? lower.match(/[0-9a-f]{2}/g)?.join(":") : undefined;
}

/** Whether a canonical MAC can be one NIC's own. */
export const isUnicast = (mac: string): boolean => !/^.[13579bdf]|^[0:]+$/.test(mac);
