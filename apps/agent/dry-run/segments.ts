import { messageOf } from "#kube/errors";
import { listAddresses, listLinks } from "#link/links";
import { describePlan, type PortPlan } from "#link/plan";
import { LinkError } from "#link/problem";
import type { AgentOptions } from "../flags.js";
import { planOn } from "../serve/scope.js";
import { outage } from "../serve/segment-port.js";
import { bridgesAreFiltered } from "./host.js";
import { judge, type Site, targetsOf } from "./judge.js";
import type { Subject } from "./pools.js";
import { type Finding, note, placeOf, problem, type Report, type SegmentReport, unchecked } from "./report.js";
import { Survey } from "./survey.js";

/** The kernel takes tens of milliseconds to remove each port. */
const MAX_SEGMENTS = 16;
const REMOVAL_MS = 120;
/** dnsmasq pings an address for 3 s before it offers it, and a new port's first DISCOVERs are easily lost. */
const LISTEN_MS = 5000;
const MIN_LISTEN_MS = 1000;

interface Place {
  segment: SegmentReport;
  pools: Subject[];
  /** Absent if no port can work there. */
  plan?: PortPlan;
}

/** Adds each segment to the report, with the port that it would get. */
export function planSegments(subjects: Subject[], { nodeName, nic }: AgentOptions, report: Report): Place[] {
  const links = listLinks();
  const places = new Map<string, Place>();
  const wanted = subjects.length === 0 && nic ? [undefined] : subjects;
  for (const pool of wanted) {
    const asked = { interface: nic ?? pool!.segment.interface, vlan: pool?.segment.vlan };
    const { plan, problem: refusal } = planOn(links, nodeName, asked, nic);
    const where = { ...asked, vlan: plan ? plan.vlan : asked.vlan };
    let place = places.get(placeOf(where));
    if (!place) {
      const fault = plan ? outage(plan) : refusal;
      if (fault) report.findings.push(problem(fault.reason, `${placeOf(where)}: ${fault.message}.`));
      const segment = { ...where, mtu: plan?.parent.mtu, plan: plan && describePlan(plan), pools: [] };
      place = { segment, pools: [], plan: fault ? undefined : plan };
      places.set(placeOf(where), place);
      report.segments.push(segment);
    }
    if (!pool) continue;
    place.pools.push(pool);
    place.segment.pools.push(pool.facts);
    if (plan) report.findings.push(...mtuFault(pool, plan));
  }
  return [...places.values()];
}

function mtuFault({ facts: { name, mtu } }: Subject, { parent }: PortPlan): Finding[] {
  if (!mtu || mtu <= parent.mtu) return [];
  const message = `Pool ${name} gives guests an MTU of ${mtu}, but ${parent.name} carries ${parent.mtu}, so large packets are lost. Lower spec.ipv4Config.mtu, or raise the link's.`;
  return [problem("MTUTooLarge", message)];
}

/** Probes all segments at once, and has removed its ports by `deadline`, in the time of `performance.now`. */
export async function probeSegments(places: Place[], deadline: number, findings: Finding[]): Promise<void> {
  const ready = places.flatMap(({ plan, ...place }) => (plan ? [{ ...place, plan }] : []));
  const skipped = ready.splice(MAX_SEGMENTS).length;
  if (skipped > 0) {
    const message = `One run probes ${MAX_SEGMENTS} segments, which leaves out ${skipped}. Choose pools with --ippool-ref.`;
    findings.push(unchecked("TooManySegments", message));
  }
  const host = { hostAddresses: listAddresses(), bridgesAreFiltered: bridgesAreFiltered() };
  const undo: (() => void)[] = [];
  // In reverse: the first port on an empty bridge lends it its MAC.
  const cleanUp = () => {
    while (undo.length > 0) undo.pop()?.();
  };
  process.on("exit", cleanUp);

  const probe = async ({ segment, pools, plan }: (typeof ready)[number]): Promise<Finding[]> => {
    const site: Site = { ...host, place: placeOf(segment), parent: plan.parent, pools };
    const targets = targetsOf(site);
    const survey = new Survey(plan, targets, undo);
    // Lets the other segments make their ports before the time left is measured.
    await Promise.resolve();
    const left = deadline - performance.now() - ready.length * REMOVAL_MS;
    const listenMs = Math.floor(Math.max(MIN_LISTEN_MS, Math.min(LISTEN_MS, left)));
    await survey.listen(listenMs);
    const { wire, findings } = judge(site, survey.heard);
    segment.wire = wire;
    if (targets.partial) {
      const message = `Only ${wire.addressesProbed} addresses were probed on ${site.place}. A squatter on another would be missed.`;
      findings.push(note("PartlyProbed", message));
    }
    if (listenMs < LISTEN_MS) {
      findings.push(note("PartlyProbed", `Time ran short, so a slow DHCP server on ${site.place} would be missed.`));
    }
    return findings;
  };
  const results = await Promise.all(ready.map((place) => probe(place).catch((error) => [failure(place, error)])));
  findings.push(...results.flat());
  cleanUp();
}

function failure({ segment }: Place, error: unknown): Finding {
  if (error instanceof LinkError) return problem(error.reason, `${placeOf(segment)}: ${error.message}.`);
  return unchecked("CheckFailed", `Could not probe ${placeOf(segment)}: ${messageOf(error)}. Run it again.`);
}
