import { createHash } from "node:crypto";
import type { AnnounceStatus } from "#api/kinds";
import type { Problem } from "#ipam/pool";
import { someOf } from "#kube/conditions";

/** The agents' timing counts on this bound. */
const MAX_CANDIDATES = 5;
const MIN_READY = 2;
export const EXCLUDE_LABEL = "node.kubernetes.io/exclude-from-external-load-balancers";
export const NO_AGENT = "NoAgent";

/** A node that may answer for the addresses of one pool, or of one site. */
export interface Member {
  name: string;
  /** The status of its Ready condition. Unknown means that nothing the API server says of it is current. */
  ready?: string;
  /** What its agent says of the network. */
  report?: AnnounceStatus;
}

/** With `externalTrafficPolicy: Local`: the nodes that have an endpoint, and whether one of those is ready. */
export type Endpoints = ReadonlyMap<string, boolean>;

const isAttached = ({ report }: Member) => Boolean(report?.interface && !report.problem);
const isReady = ({ ready }: Member) => ready === "True";

/** Those chosen before keep their order. A node's silence alone removes nobody, since it may only be cut off. */
export function chooseCandidates(
  address: string,
  members: ReadonlyMap<string, Member>,
  before: string[],
  endpoints?: Endpoints,
): string[] {
  const serves = ({ name }: Member) => !endpoints || endpoints.get(name) === true;
  const stays = (member: Member) =>
    (isAttached(member) || !member.report) &&
    (serves(member) || (member.ready === "Unknown" && endpoints?.has(member.name)));
  const chosen = before
    .flatMap((name) => members.get(name) ?? [])
    .filter(stays)
    .slice(0, MAX_CANDIDATES);
  const lacksReady = () => chosen.filter(isReady).length < MIN_READY;
  if (chosen.length === MAX_CANDIDATES && !lacksReady()) return chosen.map(({ name }) => name);

  // The hash spreads a pool's addresses over its nodes.
  const others = [...members.values()]
    .filter((member) => isAttached(member) && serves(member) && !chosen.includes(member))
    .filter((member) => chosen.length < MAX_CANDIDATES || isReady(member))
    .map((member) => ({
      member,
      lot: createHash("sha256").update(`${address} ${member.name}`).digest().readUInt32BE(),
    }))
    .sort((a, b) => Number(isReady(b.member)) - Number(isReady(a.member)) || a.lot - b.lot);
  for (const { member } of others) {
    if (chosen.length === MAX_CANDIDATES) {
      if (!isReady(member) || !lacksReady()) break;
      chosen.splice(
        chosen.findLastIndex((other) => !isReady(other)),
        1,
      );
    }
    chosen.push(member);
  }
  return chosen.map(({ name }) => name);
}

/** Why an address has no candidate. */
export function whyNone(cidr: string, members: Member[], atSite: boolean): Problem {
  if (members.length === 0) {
    const remedy = atSite ? "Label its nodes berth.dev/site" : "Check the pool's nodeSelector";
    return {
      reason: "NoNode",
      message: `No node may answer. ${remedy}; nodes labelled ${EXCLUDE_LABEL} are left out.`,
    };
  }
  if (members.some(isAttached)) {
    const message = `externalTrafficPolicy is Local, and no node on ${cidr} has a ready endpoint. Run a pod there.`;
    return { reason: "NoLocalEndpoint", message };
  }
  const troubles = members.flatMap(({ name, report }) => (report?.problem ? `${name}: ${report.problem}` : []));
  if (troubles.length > 0)
    return { reason: "InterfaceUnusable", message: `No node can answer on ${cidr}. ${someOf(troubles, "; ", 3)}.` };
  const unheard = members.filter(({ report }) => !report).map(({ name }) => name);
  if (unheard.length === 0)
    return { reason: "NoNodeOnNetwork", message: `No node has an address of its own in ${cidr}. Give one to some.` };
  const message = `No node has reported an address of its own in ${cidr}. Check that berth's agent runs on ${someOf(unheard, ", ", 3)}.`;
  return { reason: NO_AGENT, message };
}
