import { expect, test } from "vitest";
import { toClaims } from "./claims.js";
import { parseCsv } from "./csv.js";
import { parseDnsmasq } from "./dnsmasq.js";
import { checkHost, Findings } from "./host.js";
import { parseKea } from "./kea.js";
import { parseDestination } from "./networks.js";

const A = "52:54:00:00:00:0a";
const B = "52:54:00:00:00:0b";

function convert(parse, text, networks = ["lab"]) {
  const findings = new Findings();
  const hosts = parse(text, findings).flatMap((host) => checkHost(host, findings) ?? []);
  const claims = toClaims(hosts, { format: "test", destinations: networks.map(parseDestination) }, findings);
  return {
    claims: claims.map(({ metadata, spec }) =>
      [metadata.name, ...(spec.networkConfigs ?? []).flatMap((nic) => Object.values(nic))].join(" "),
    ),
    findings: findings.inOrder().map(({ line, level, message }) => `${level} ${line}: ${message}`),
  };
}

test.each([
  [parseDnsmasq, `domain=lan\nbogus-priv\n# dhcp-host=${B}\ndhcp-host=${A},nas,10.0.0.5 # the NAS`],
  [parseDnsmasq, `dhcp-host = set:x, 10.0.0.5, NAS, 12h, id:*, [fd00::5], 52:54:0:0:0:A`],
  [parseDnsmasq, `01-${A},10.0.0.5,nas,infinite\n${B},ignore`],
  [parseDnsmasq, `52-54-00-00-00-0A,"nas",10.0.0.5`],
  [parseCsv, `${A},10.0.0.5,nas`],
  [parseCsv, `1\tnas\t10.0.0.5/24\t5254.0000.000a`],
  [parseCsv, `Hosts\n\nNote;Host name;IP Address;MAC-Address\n# none\n"a;\nb";nas;10.0.0.5;${A}\n;;;`],
  [parseCsv, `name, Adresse, gateway name, mac\n"nas", 10.0.0.5, gw, "${A}"`],
  [
    parseKea,
    `# "\n{"Dhcp4": {/* # */ "reservations": [{"comment": "#1", // "\n"hw-address": "${A}", "ip-address": "10.0.0.5", "hostname": "nas",},],}}`,
  ],
  [parseKea, `[{"hw-address": "${A}", "ip-address": "10.0.0.5", "hostname": "nas.", "next-server": "0.0.0.0"}]`],
])("reads one host from form %#", (parse, text) => {
  const { claims, findings } = convert(parse, text);
  expect(claims).toEqual([`nas lab ${A} 10.0.0.5`]);
  expect(findings.filter((finding) => finding.startsWith("error"))).toEqual([]);
});

test.each([
  [
    parseDnsmasq,
    `\n52:54:00:*:*:*,set:vm\nnas,10.0.0.5\n${A},10.0.0.5x\n${A}:01`,
    [/2: .*wildcard/, /3: .*no MAC/, /4: .*IPv4/, /5: .*not a MAC/],
  ],
  [
    parseDnsmasq,
    `${A},10.0.0.5\n${A},10.0.0.5\n${A},10.0.0.6\n${B},10.0.0.5`,
    [/note 2: .*repeats line 1/, /error 3: .*line 1/, /error 4: .*line 1/],
  ],
  [
    parseCsv,
    `mac,ip\n5.25E+11,10.0.0.5\n\n${A},10.0.0.6,x\n${B},"10.0.0.7\n`,
    [/2: .*not a MAC/, /4: .*more cells/, /5: .*quote/],
  ],
  [
    parseKea,
    `{"reservations": [\n{"client-id": "01", "ip-address": "10.0.0.5"},\n{"hw-address": 5}]}`,
    [/2: .*no MAC/, /3: .*text/],
  ],
  [parseKea, `{\n"a": 1\n"b": 2}`, [/3: .*comma expected/]],
  [parseKea, `{\n<?include "hosts.json"?>\n}`, [/2: .*include/, /2: .*not JSON/]],
])("names each bad line of file %#", (parse, text, want) => {
  expect(convert(parse, text).findings).toEqual(want.map((pattern) => expect.stringMatching(pattern)));
});

test("says how it names hosts, and puts static addresses first", () => {
  const { claims, findings } = convert(parseDnsmasq, `${A},Büro_PC\n${B},52:54:00:00:00:0c,buro-pc,10.0.0.5`);
  expect(claims).toEqual([`buro-pc-52540000000b lab ${B} 10.0.0.5 lab 52:54:00:00:00:0c`, `buro-pc lab ${A}`]);
  expect(findings).toHaveLength(3);
});

test("finds a network by address or by Kea's subnet, unless two fit", () => {
  const subnet4 = [{ subnet: "10.1.0.0/24", reservations: [{ "hw-address": B, hostname: "b" }] }];
  const reservations = [{ "hw-address": A, "ip-address": "10.0.0.5", hostname: "a" }];
  const text = JSON.stringify({ Dhcp4: { reservations, "shared-networks": [{ subnet4 }] } });
  const networks = ["10.0.0.0/24=lab", "10.1.0.0/24=dmz"];
  expect(convert(parseKea, text, networks).claims).toEqual([`a lab ${A} 10.0.0.5`, `b dmz ${B}`]);
  expect(convert(parseKea, text, [...networks, "10.0.0.0/24=twin"]).findings).toEqual([
    expect.stringContaining("lab or twin"),
  ]);
});

test("does not guess between two columns of addresses", () => {
  expect(() => convert(parseCsv, `${A},10.0.0.5,10.0.0.1`)).toThrow("columns 2 and 3 hold addresses");
});
