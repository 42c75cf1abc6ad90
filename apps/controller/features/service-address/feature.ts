import { IPPool, NodeState } from "#api/kinds";
import { DAY_MS } from "#ipam/entry";
import { Node } from "#kube/kinds";
import { keyOf, parseKey } from "#kube/object";
import { sameJson } from "#kube/same";
import { ledgerService } from "#ledger/service";
import { defineFeature } from "#runtime/feature";
import { Site } from "#sites/kinds";
import { membersService } from "#sites/members";
import { isOurs, type LoadBalancer, LoadBalancers } from "#sites/load-balancer";
import { parseSlot, type Wishes, wishesOf } from "#sites/service-slots";
import { NO_AGENT } from "./candidates.js";
import { startPlacement } from "./placement.js";
import { clear, show, standingOf } from "./status.js";
import { Slices } from "./watches.js";
import { hasWrongClass, WRONG_CLASS } from "./wrong-class.js";

/** Agents get this long to say whether they are on a network, before their silence is a failure. */
const AGENTS_MS = 5000;
/** Sites and pools come in bursts, and each may concern every Service. */
const BURST_MS = 50;

interface Tracked {
  service: LoadBalancer;
  wishes: Wishes;
  firstSeenAt: number;
  unheardSince?: number;
}

export const serviceAddress = defineFeature({
  name: "service-address",
  aliases: ["loadbalancerset", "load-balancer-set", "load-balancer-set-controller"],
  description: "Gives LoadBalancer Services an address from a pool, or one at each Site",
  privileged: true,
  workers: 8,
  services: [ledgerService, membersService],
  watches: [LoadBalancers, Slices, IPPool, Site, Node, NodeState],
  permissions: [
    { kind: LoadBalancers, subresource: "status", verbs: ["patch"] },
    { kind: NodeState, verbs: ["patch"] },
  ],
  start(context) {
    const ledger = context.use(ledgerService);
    const surroundings = { pools: context.cache(IPPool), sites: context.cache(Site) };
    const tracked = new Map<string, Tracked>();
    const deletedSites = new Set<string>();

    const queue = context.queue(async (key) => {
      const known = tracked.get(key);
      if (!known) {
        const live = await context.client.get(LoadBalancers, parseKey(key));
        if (live && hasWrongClass(live))
          await context.events.warnOnce(LoadBalancers, live.metadata, "WrongClass", WRONG_CLASS);
        return live && !isOurs(live) ? clear(live, context) : undefined;
      }
      const standing = standingOf(known.service, known.wishes, (demand) => ledger.outcomeOf(demand));
      const placed = problemsOf(key);
      known.unheardSince = placed?.some(({ reason }) => reason === NO_AGENT)
        ? (known.unheardSince ?? Date.now())
        : undefined;
      const patienceMs = (known.unheardSince ?? 0) + AGENTS_MS - Date.now();
      standing.problems.push(...(placed ?? []).filter(({ reason }) => reason !== NO_AGENT || patienceMs <= 0));
      standing.pending ||= !placed || patienceMs > 0;
      const published = standing.allocations.filter(({ site }) => !site || surroundings.sites.get(site));
      await show(known.service, standing, published, context);
      return patienceMs > 0 ? { requeueAfterMs: patienceMs } : undefined;
    });
    const problemsOf = startPlacement(context, (key) => queue.add(key));

    const declare = (service: LoadBalancer) => {
      const key = keyOf(service.metadata);
      const { firstSeenAt = Date.now(), unheardSince } = tracked.get(key) ?? {};
      const asked = wishesOf(service, surroundings);
      // Under `*`, a Site that nobody saw go may be one that a restore has yet to bring back.
      const restoring = asked.everywhere && Date.now() < firstSeenAt + DAY_MS;
      const mayReturn = (site?: string) => Boolean(site && !surroundings.sites.get(site) && !deletedSites.has(site));
      const wishes: Wishes = {
        ...asked,
        awaits: (slot) => asked.awaits(slot) || (!!restoring && mayReturn(slot.site)),
      };
      tracked.set(key, { service, wishes, firstSeenAt, unheardSince });
      const demands = wishes.slots.flatMap(({ demand }) => demand ?? []);
      ledger.declare(LoadBalancers, service.metadata, demands, (owner) => wishes.awaits(parseSlot(owner)));
      if (restoring) sweeps.addAfter("all", firstSeenAt + DAY_MS - Date.now());
      queue.add(key);
    };
    const sweeps = context.queue(async () => {
      for (const { service } of tracked.values()) declare(service);
    }, "service-address-sweep");
    const sweep = () => tracked.size > 0 && sweeps.addAfter("all", BURST_MS);

    context.on(IPPool, (_key, now, before) => sameJson(now?.spec, before?.spec) || sweep());
    context.on(Site, (name, now, before) => {
      if (now) deletedSites.delete(name);
      else deletedSites.add(name);
      if (!now || !before || now.spec?.servicePool !== before.spec?.servicePool) sweep();
    });
    ledger.track(LoadBalancers, (key) => queue.add(key), isOurs);
    context.on(LoadBalancers, (key, now) => {
      if (now && isOurs(now)) return declare(now);
      if (now && hasWrongClass(now)) queue.add(key);
      if (!tracked.delete(key)) return;
      ledger.retract(LoadBalancers, parseKey(key), "machineGone");
      queue.add(key);
    });
  },
});
