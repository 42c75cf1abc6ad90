import { randomInt } from "node:crypto";
import { expect } from "vitest";
import { IPPool, NodeState } from "#api/kinds";
import { eventually } from "#sandbox/eventually";
import { Wire } from "#sandbox/wire";
import { addressOf, claim, mac, pool } from "../../harness/objects.js";

/** Nodes with agents, a controller, the pool `lab`, and the claim `web-1` for a guest on the first node. */
export async function startLab(cluster, { names = ["node-a"], config = {}, spec = {} } = {}) {
  const nodes = await Promise.all(names.map((name) => cluster.addNode(name)));
  const [controller, guest, ...agents] = await Promise.all([
    cluster.startController(),
    cluster.addGuest({ node: nodes[0], mac: mac(1) }),
    ...nodes.map((node) => cluster.startAgent(node)),
  ]);
  await cluster.apply(pool("lab", config, spec), claim("web-1", mac(1)));
  const address = await addressOf(cluster, "web-1");
  const speakers = async () => (await cluster.get(IPPool, "lab")).status?.speakers;
  await eventually(async () => expect(await speakers()).toHaveLength(Math.min(names.length, 2)));
  const wire = Wire.open(guest);
  for (const name of await speakers()) {
    await offered(wire, mac(1), { port: (await segmentOf(cluster, name)).mac });
  }
  return { nodes, node: nodes[0], agents, agent: agents[0], controller, guest, wire, address };
}

export async function segmentOf(cluster, node) {
  return (await cluster.get(NodeState, node)).status?.segments?.[0];
}

/** Sends DISCOVERs until one gets an offer, of this address and from this port's MAC if given. */
export function offered(wire, chaddr, { address, port } = {}) {
  const xid = randomInt(2 ** 32);
  const discover = () => {
    const offers = wire.answers(xid);
    const offer = offers.find((offer) => (!address || offer.address === address) && (!port || offer.from.mac === port));
    if (offer) return offer;
    wire.request({ type: "DISCOVER", mac: chaddr, xid, broadcast: true });
    throw new Error(
      `${chaddr} got ${offers.length} offers, and none of ${address ?? "any address"} from ${port ?? "any port"}`,
    );
  };
  return eventually(discover);
}

export const dropped = (agent, reason) => agent.metric("berth_frames_dropped_total", { reason });

/** Shows that a request is dropped for this reason, and that nothing answers it. */
export async function expectSilence({ agent, wire }, request, reason) {
  const before = await dropped(agent, reason);
  const xid = wire.request(request);
  await expect.poll(() => dropped(agent, reason)).toBeGreaterThan(before);
  // Frames are handled in order, so an answer to the first would be here before this one.
  await wire.ask({ type: "DISCOVER", mac: mac(1) });
  expect(wire.answers(xid)).toEqual([]);
}
