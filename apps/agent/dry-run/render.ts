import { type ApiReport, placeOf, type Report, type SegmentReport } from "./report.js";

const VERDICTS = ["All is well.", "Found problems.", "Could not check everything."];
const LABEL_WIDTH = 17;

/** Control and format characters could move a terminal's cursor or reorder its text. The escapes are JSON's too. */
function printable(line: string): string {
  return line.replace(/[\p{C}\p{Zl}\p{Zp}]/gu, (character) =>
    character
      .split("")
      .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)
      .join(""),
  );
}

export function render(report: Report, format: "text" | "json" = "text"): string {
  const lines = format === "json" ? JSON.stringify(report, undefined, 2).split("\n") : textLines(report);
  return `${lines.map(printable).join("\n")}\n`;
}

const row = (label: string, text: string) => label.padEnd(LABEL_WIDTH) + text;

function textLines({ node, api, capabilities = {}, providerID, segments, findings, exitCode }: Report): string[] {
  const held = Object.entries(capabilities).map(([name, has]) => (has ? name : `${name} (missing)`));
  const { value, source, problem = "the host gives none" } = providerID ?? {};
  return [
    row("Node", node),
    ...(api ? apiLines(api) : []),
    ...(held.length > 0 ? [row("Capabilities", held.join(", "))] : []),
    ...(providerID ? [row("Provider ID", value ? `${value} (source: ${source})` : `none: ${problem}`)] : []),
    ...segments.flatMap(segmentLines),
    ...findings.flatMap(({ severity, reason, message }) => ["", `${severity}: ${reason}`, `  ${message}`]),
    "",
    VERDICTS[exitCode]!,
  ];
}

function apiLines({ server, reachable, user, missingPermissions: missing }: ApiReport): string[] {
  if (!reachable) return [row("API server", server ? `${server}, not usable` : "none")];
  const permissions = missing?.length === 0 ? "all that an agent needs" : `${missing?.length} missing`;
  return [
    row("API server", `${server}, reachable${user ? `, as ${user}` : ""}`),
    row("Permissions", missing ? permissions : "not checked"),
  ];
}

function segmentLines(segment: SegmentReport): string[] {
  const { mtu, plan, pools, wire } = segment;
  const lines = ["", row("Segment", placeOf(segment) + (mtu ? `, MTU ${mtu}` : ""))];
  for (const { name, cidr, serverIP, mtu, role } of pools) {
    const facts = [cidr, serverIP && `serverIP ${serverIP}`, mtu && `MTU ${mtu}`, role && `this node is ${role}`];
    lines.push(row("  Pool", `${name}: ${facts.filter(Boolean).join(", ")}`));
  }
  lines.push(row("  Would set up", plan ?? "nothing"));
  if (!wire) return [...lines, row("  Wire", "not probed")];
  const servers = wire.foreignServers.map(({ address, mac }) => `${address} (${mac})`);
  return [
    ...lines,
    row("  Agents heard", wire.agents.join(", ") || "none"),
    row("  Other servers", servers.join(", ") || "none"),
    row("  Conflicts", `${wire.conflicts.length || "none"} among ${wire.addressesProbed} addresses probed`),
  ];
}
