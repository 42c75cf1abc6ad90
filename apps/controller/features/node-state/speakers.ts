import { createHash } from "node:crypto";

export interface Candidate {
  node: string;
  zone?: string;
  /** Its agent is alive and has a working port on the pool's segment. */
  able: boolean;
}

/**
 * A pool's speakers, the one that answers ARP first. Incumbents stay while they are able, and one that is not
 * stays until somebody can replace it: it may only have lost the API server.
 */
export function chooseSpeakers(pool: string, incumbents: string[], candidates: Candidate[]): string[] {
  const sitting = incumbents.flatMap((node) => candidates.find((candidate) => candidate.node === node) ?? []);
  const chosen = sitting.filter(({ able }) => able).slice(0, 2);
  const others = candidates.filter((candidate) => candidate.able && !chosen.includes(candidate));
  const inAnotherZone = ({ zone }: Candidate) => zone !== chosen[0]?.zone;

  if (chosen[1] && !inAnotherZone(chosen[1]) && others.some(inAnotherZone)) chosen.pop();
  if (chosen.length < 2) {
    // The hash spreads pools over nodes, and gives every controller the same answer.
    const ranked = others.map((candidate) => ({
      candidate,
      rank: createHash("sha1").update(`${pool} ${candidate.node}`).digest("hex"),
    }));
    const queue = ranked.sort((a, b) => (a.rank < b.rank ? -1 : 1)).map(({ candidate }) => candidate);
    if (!chosen[0]) chosen.push(...queue.splice(0, 1));
    const second = queue.find(inAnotherZone) ?? queue[0];
    if (second) chosen.push(second);
  }
  return [...chosen, ...sitting.filter(({ able }) => !able)].slice(0, 2).map(({ node }) => node);
}
