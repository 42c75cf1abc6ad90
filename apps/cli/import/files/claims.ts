import { type Nic, VirtualMachineNetworkConfig as Claim } from "#api/kinds";
import { toHostname } from "#ipam/hostname";
import { IMPORTED_FROM } from "../marks.js";
import { type Findings, quote, type RawHost } from "./host.js";
import { type Destination, findNetwork } from "./networks.js";

const MAX_NAME = 200;

export interface Options {
  format: string;
  namespace?: string;
  destinations: Destination[];
}

/** One claim for each checked host. Those with an address come first, so that none of the others is given it. */
export function toClaims(hosts: RawHost[], { format, namespace, destinations }: Options, findings: Findings): Claim[] {
  const holders = new Map<string, RawHost>();
  const names = new Map<string, number>();
  const claims = hosts.flatMap((host): Claim | [] => {
    const networkName = findNetwork(host, destinations, findings);
    if (!networkName || !isFirst(host, networkName, holders, findings)) return [];
    const { line, macs, address } = host;
    if (address && macs.length > 1)
      findings.note(line, `an address has one MAC: ${macs[0]} keeps ${address}, and the others get their own`);
    const networkConfigs = macs.map(
      (macAddress, index): Nic => ({ networkName, macAddress, ...(address && index === 0 && { ipAddress: address }) }),
    );
    const { name, vmName } = nameOf(host, names, findings);
    return {
      apiVersion: Claim.apiVersion,
      kind: Claim.kind,
      metadata: { name, namespace, labels: { [IMPORTED_FROM]: format } },
      spec: { vmName, networkConfigs },
    };
  });
  return [...claims.filter(isStatic), ...claims.filter((claim) => !isStatic(claim))];
}

export const isStatic = ({ spec }: Claim): boolean => spec.networkConfigs?.[0]?.ipAddress !== undefined;

/** Whether no earlier host on the network has its address or one of its MACs. */
function isFirst(host: RawHost, network: string, holders: Map<string, RawHost>, findings: Findings): boolean {
  const values = [...host.macs, ...(host.address ? [host.address] : [])];
  const describe = ({ macs, address, name }: RawHost) => JSON.stringify([macs, address, name]);
  for (const value of values) {
    const earlier = holders.get(`${network} ${value}`);
    if (!earlier) continue;
    if (describe(earlier) === describe(host)) findings.note(host.line, `skipped: it repeats line ${earlier.line}`);
    else findings.error(host.line, `${value} is also on line ${earlier.line}: keep one`);
    return false;
  }
  for (const value of values) holders.set(`${network} ${value}`, host);
  return true;
}

function nameOf({ line, macs, name: given }: RawHost, taken: Map<string, number>, findings: Findings) {
  const digits = macs[0]?.replaceAll(":", "");
  const plain = given?.normalize("NFKD").replace(/\p{M}/gu, "").slice(0, MAX_NAME);
  const vmName = toHostname(plain ?? "") ?? `host-${digits}`;
  if (given && vmName !== given.replace(/\.$/, ""))
    findings.note(line, `${quote(given)} is not a host name: using ${vmName}`);
  const wanted = vmName.toLowerCase();
  let name = wanted;
  if (taken.has(name)) name = `${wanted}-${digits}`;
  if (taken.has(name)) name = `${name}-${taken.size}`;
  if (name !== wanted) findings.note(line, `line ${taken.get(wanted)} has the name ${wanted}: this claim is ${name}`);
  taken.set(name, line);
  return { name, vmName };
}
