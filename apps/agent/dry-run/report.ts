// The dry run's report. `--output json` prints it as it is.
import type { Problem } from "#ipam/pool";

export const EXIT_CODES = { Problem: 1, Unchecked: 2 } as const;

export interface Finding extends Problem {
  /** Something is wrong, something could not be checked, or something is merely worth knowing. */
  severity: "Problem" | "Unchecked" | "Note";
}

export interface ApiReport {
  /** Absent without a kubeconfig. */
  server?: string;
  reachable: boolean;
  user?: string;
  /** Absent if they could not be checked. */
  missingPermissions?: string[];
}

export interface PoolReport {
  name: string;
  source: "NodeState" | "IPPool";
  cidr: string;
  serverIP?: string;
  mtu?: number;
  role?: string;
}

export interface SegmentReport {
  interface: string;
  vlan?: number;
  /** The link's. */
  mtu?: number;
  /** The port that a serving agent makes. */
  plan?: string;
  pools: PoolReport[];
  /** Absent if the segment could not be probed. */
  wire?: WireReport;
}

export interface WireReport {
  addressesProbed: number;
  /** The MACs of the berth ports that were heard. */
  agents: string[];
  foreignServers: { address: string; mac: string; offer: string }[];
  conflicts: Conflict[];
}

export interface Conflict {
  pool: string;
  address: string;
  mac: string;
  /** What the address is to the pool: its serverIP, a free one, or that of the MAC in `holder`. */
  use: "ServerIP" | "Free" | "Held";
  holder?: string;
}

export interface Report {
  node: string;
  exitCode: number;
  api?: ApiReport;
  capabilities?: Record<string, boolean>;
  providerID?: { value?: string; source?: string; problem?: string };
  segments: SegmentReport[];
  findings: Finding[];
}

const finding =
  (severity: Finding["severity"]) =>
  (reason: string, message: string): Finding => ({ severity, reason, message });

export const problem = finding("Problem");
export const unchecked = finding("Unchecked");
export const note = finding("Note");

/** A problem outranks what went unchecked, which is usually its consequence. */
export function exitCodeOf(findings: Finding[]): number {
  const worst = (["Problem", "Unchecked"] as const).find((level) => findings.some((f) => f.severity === level));
  return worst ? EXIT_CODES[worst] : 0;
}

export function placeOf({ interface: name, vlan }: { interface: string; vlan?: number }): string {
  return vlan ? `${name} VLAN ${vlan}` : name;
}
