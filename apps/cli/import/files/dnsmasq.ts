import { type Findings, type Parser, quote, type RawHost, readMac } from "./host.js";

const OPTION = /^(?:--)?([a-z][a-z0-9-]*)\s*=\s*(.*)$/i;
/** An option without a value, such as `bogus-priv`. */
const SWITCH = /^[a-z][a-z0-9-]*$/;
const INCLUDES = new Set(["conf-file", "conf-dir", "conf-script", "dhcp-hostsfile", "dhcp-hostsdir", "read-ethers"]);
/** Loose, so that a mistyped address is reported and not taken for a name. */
const ADDRESS = /^\d+\.\d/;
const LEASE_TIME = /^(\d+[smhdw]?|infinite)$/i;
/** Tags, client identifiers and IPv6 addresses. */
const FOREIGN = /^(set:|net:|tag:|id:|\[)/i;

/** Reads dnsmasq.conf, or a dhcp-hostsfile, whose lines lack the `dhcp-host=`. */
export const parseDnsmasq: Parser = (text, findings) =>
  text.split("\n").flatMap((whole, index) => {
    const line = index + 1;
    const content = whole.replace(/(^|\s)#.*/, "").trim();
    const [, option = content, value = ""] = OPTION.exec(content) ?? [];
    if (option.toLowerCase() === "dhcp-host") return parseHost(value, line, findings) ?? [];
    if (INCLUDES.has(option)) findings.note(line, `${option} is not followed: import what it names separately`);
    else if (option !== content && value.split(",").some((field) => readMac(field.trim())))
      findings.note(line, `${option} is skipped: only dhcp-host lines are read`);
    const isHost = content !== "" && option === content && (!SWITCH.test(content) || readMac(content));
    return (isHost && parseHost(content, line, findings)) || [];
  });

function parseHost(value: string, line: number, findings: Findings): RawHost | undefined {
  const macs: string[] = [];
  const addresses: string[] = [];
  const names: string[] = [];
  const leftOut: string[] = [];
  const fields = value.split(",").map((field) => field.replaceAll('"', "").trim());
  if (fields.includes("ignore")) return findings.note(line, "skipped: berth ignores any machine that has no claim");
  for (const field of fields.filter(Boolean)) {
    if (FOREIGN.test(field) || LEASE_TIME.test(field)) leftOut.push(field);
    else if (field.includes(":") || readMac(field)) macs.push(field.replace(/^0?1-(?=.*:)/, ""));
    else if (ADDRESS.test(field)) addresses.push(field);
    else names.push(field);
  }

  const wildcard = macs.find((mac) => mac.includes("*"));
  if (wildcard) return findings.error(line, `${quote(wildcard)} is a wildcard: list each machine's MAC`);
  if (macs.length + addresses.length === 0 && leftOut.length > 0)
    return findings.note(line, "skipped: it has neither a MAC nor an IPv4 address");
  if (addresses.length > 1) return findings.error(line, "there are several IPv4 addresses: keep one");
  if (names.length > 1)
    return findings.error(line, `only one of ${names.slice(0, 2).map(quote).join(" and ")} can be the host name`);
  if (leftOut.length > 0)
    findings.note(line, `a claim has no tags, lease time, client ID or IPv6: ${quote(leftOut.join())} is left out`);
  return { line, macs, address: addresses[0], name: names[0] };
}
