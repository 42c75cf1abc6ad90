import { getNodeValue, type Node, type ParseError, parseTree, printParseErrorCode } from "jsonc-parser";
import { type Findings, type Parser, quote, type RawHost } from "./host.js";

/** Strings and JavaScript's comments are matched too, so that a `#` inside one is left alone. */
const KEA_SYNTAX = /"(?:[^"\\\n]|\\.)*"?|\/\/.*|\/\*[^]*?(?:\*\/|$)|#.*|<\?.*/g;
const READ = ["hw-address", "ip-address", "hostname"];
const REMARKS = ["comment", "user-context"];
/** What Kea writes for a setting that is not set. */
const isUnset = (value: unknown) => ['""', "[]", '"0.0.0.0"', "null"].includes(JSON.stringify(value));

/** Reads every DHCPv4 reservation of a configuration, or of the answer to `config-get`. */
export const parseKea: Parser = (text, findings) => {
  const lineAt = lineFinder(text);
  const json = text.replace(KEA_SYNTAX, (token, offset: number) => {
    if (token.startsWith("<?")) {
      findings.error(lineAt(offset), "an include is not followed: import the answer to Kea's config-get instead");
      return token;
    }
    return token.startsWith("#") ? " ".repeat(token.length) : token;
  });
  const errors: ParseError[] = [];
  const root = parseTree(json, errors, { allowTrailingComma: true, allowEmptyContent: true });
  // What follows the first mistake in JSON cannot be trusted.
  if (errors[0]) {
    const cause = printParseErrorCode(errors[0].error).replace(/\B[A-Z]/g, " $&");
    findings.error(lineAt(errors[0].offset), `this is not JSON: ${cause.toLowerCase()}`);
    return [];
  }

  const hosts: RawHost[] = [];
  const readAll = (list: Node, subnet?: string) => {
    if (list.type !== "array") findings.error(lineAt(list.offset), "reservations must be a list");
    for (const item of list.type === "array" ? (list.children ?? []) : []) {
      const host = readReservation(item, lineAt(item.offset), findings);
      if (host) hosts.push({ ...host, subnet });
    }
  };
  const visit = (node: Node) => {
    if (node.type === "array") node.children?.forEach(visit);
    if (node.type !== "object") return;
    const members = (node.children ?? []).map(({ children }) => children as [Node, Node]);
    const subnet: unknown = members.find(([key]) => key.value === "subnet")?.[1].value;
    for (const [{ value: key, offset }, value] of members) {
      if (key === "reservations") readAll(value, typeof subnet === "string" ? subnet.trim() : undefined);
      else if (key === "hw-address") findings.error(lineAt(offset), 'this host is not in a "reservations" list');
      else if (key === "Dhcp6") findings.note(lineAt(offset), "Dhcp6 is skipped: berth serves only IPv4");
      else if (/^hosts-databases?$/.test(key as string))
        findings.note(lineAt(offset), "reservations in a database are not read: export them as CSV");
      else if (!REMARKS.includes(key as string)) visit(value);
    }
  };
  // A file that others include may be only the list.
  if (root?.type === "array" && !json.includes('"reservations"') && json.includes('"hw-address"')) readAll(root);
  else if (root) visit(root);
  return hosts;
};

function readReservation(node: Node, line: number, findings: Findings): RawHost | undefined {
  if (node.type !== "object") return findings.error(line, "a reservation must be an object");
  const all = Object.entries(getNodeValue(node) as object);
  if (all.length !== node.children?.length) return findings.error(line, "the reservation has a key twice");
  const set = new Map<string, unknown>(all.filter(([, value]) => !isUnset(value)));
  const wrong = READ.find((key) => set.has(key) && typeof set.get(key) !== "string");
  if (wrong) return findings.error(line, `${wrong} must be text in quotes`);
  const [mac, address, name] = READ.map((key) => (set.get(key) as string | undefined)?.trim());
  const leftOut = [...set.keys()].filter((key) => !READ.includes(key) && !REMARKS.includes(key));
  if (mac && leftOut.length > 0) findings.note(line, `left out of the claim: ${leftOut.map(quote).join(", ")}`);
  return { line, macs: mac ? [mac] : [], address, name };
}

function lineFinder(text: string): (offset: number) => number {
  const lines = new Uint32Array(text.length + 1);
  for (let offset = 0, line = 1; offset <= text.length; offset++) lines[offset] = text[offset] === "\n" ? line++ : line;
  return (offset) => lines[offset] ?? 1;
}
