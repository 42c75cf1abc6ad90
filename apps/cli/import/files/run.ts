import { VirtualMachineNetworkConfig as Claim, IPPool } from "#api/kinds";
import { hasCode, messageOf } from "#kube/errors";
import { keyOf } from "#kube/object";
import { connect } from "../../cluster.js";
import { Failure } from "../../failure.js";
import { note, paint, print, printData } from "../../output.js";
import type { FileFlags, Format } from "../command.js";
import { IMPORTED_FROM } from "../marks.js";
import { ClaimWriter, forEach, Refusal } from "../writer.js";
import { isStatic, toClaims } from "./claims.js";
import { parseCsv } from "./csv.js";
import { parseDnsmasq } from "./dnsmasq.js";
import { doubtsAbout } from "./doubts.js";
import { checkHost, Findings, type Parser } from "./host.js";
import { parseKea } from "./kea.js";
import { type Destination, destinationOf, parseDestination } from "./networks.js";
import { readText } from "./read.js";

const PARSERS: Record<Format, Parser> = { dnsmasq: parseDnsmasq, kea: parseKea, csv: parseCsv };

export async function importFile(format: Format, file: string, flags: FileFlags): Promise<void> {
  const given = flags.network?.map(parseDestination);
  const findings = new Findings();
  const hosts = PARSERS[format](await readText(file), findings)
    .flatMap((host) => checkHost(host, findings) ?? [])
    .map((host) => (given ? { ...host, network: undefined } : host));

  let claims: Claim[];
  try {
    const destinations = given ?? (hosts.every(({ network }) => network) ? [] : await pooledNetworks(flags));
    claims = toClaims(hosts, { format, namespace: flags.namespace || undefined, destinations }, findings);
  } finally {
    for (const { line, level, message } of findings.inOrder())
      note(paint(level === "error" ? "red" : "yellow", `${level}: `), `line ${line}: ${message}`);
  }
  if (!flags.skipInvalid && findings.inOrder().some(({ level }) => level === "error"))
    throw new Failure("nothing was imported", "Mend the lines with errors, or go on without them with --skip-invalid.");
  if (claims.length === 0) throw new Failure("the file has no static hosts", `Check that it is a ${format} file.`);

  if (flags.apply) await apply(claims, flags);
  else if (flags.output === "json") await printData("json", { apiVersion: "v1", kind: "List", items: claims });
  else {
    for (const [index, claim] of claims.entries()) {
      if (index > 0) print("---");
      await printData("yaml", claim);
    }
  }
}

async function pooledNetworks(flags: FileFlags): Promise<Destination[]> {
  try {
    const { client } = await connect(flags);
    return (await client.list(IPPool)).map(destinationOf);
  } catch (error) {
    throw new Failure(
      `cannot look up the hosts' networks: ${messageOf(error)}`,
      "Name the network with --network, which needs no cluster.",
    );
  }
}

async function apply(claims: Claim[], flags: FileFlags): Promise<void> {
  const { client, namespace } = await connect(flags);
  const listed = new Map((await client.list(Claim, { namespace })).map((claim) => [claim.metadata.name, claim]));
  const [everyClaim, pools] = await Promise.all([
    client.list(Claim).catch(unlessForbidden),
    client.list(IPPool).catch(unlessForbidden),
  ]);
  const placed = claims.map(({ metadata, spec }) => ({ metadata: { ...metadata, namespace }, spec }));
  for (const doubt of doubtsAbout(placed, everyClaim ?? [...listed.values()], pools))
    note(paint("yellow", "warning: "), doubt);
  const writer = new ClaimWriter(client, (ref, message) =>
    note(paint("red", "error: "), `claim ${keyOf(ref)}: ${message}`),
  );
  for (const group of [placed.filter(isStatic), placed.filter((claim) => !isStatic(claim))]) {
    await forEach("Writing claims", group, async (claim) => {
      await writer.write(claim.metadata, listed.get(claim.metadata.name), (existing) => over(existing, claim));
    });
  }
  if (flags.output) await printData(flags.output, { claims: writer.counts });
  else print(`Claims in ${namespace}: ${writer.summary}.`);
  if (writer.counts.failed > 0) process.exitCode = 1;
}

/** A tenant may import without the right to look beyond its namespace. */
function unlessForbidden(error: unknown): undefined {
  if (!hasCode(error, 403)) throw error;
  return undefined;
}

/** Only an earlier import of the same machine is updated. */
function over(existing: Claim | undefined, claim: Claim): Claim {
  if (!existing) return claim;
  const [before = [], now = []] = [existing.spec.networkConfigs, claim.spec.networkConfigs];
  const isSame = before.every((old) =>
    now.some(({ macAddress, networkName }) => macAddress === old.macAddress && networkName === old.networkName),
  );
  if (!isSame || existing.metadata.labels?.[IMPORTED_FROM] !== claim.metadata.labels?.[IMPORTED_FROM])
    throw new Refusal("another claim has that name; rename the host, or delete that claim");
  const networkConfigs = now.map((nic) => ({
    ...before.find(({ macAddress }) => macAddress === nic.macAddress),
    ...nic,
  }));
  return { ...existing, spec: { ...existing.spec, ...claim.spec, networkConfigs } };
}
