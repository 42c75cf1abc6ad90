import type { HostedCluster } from "#api/hosted-kinds";
import { isPaused, type MachineSet } from "#capi/kinds";
import { ApiError, isConflict, messageOf } from "#kube/errors";
import { Namespace, Secret } from "#kube/kinds";
import { keyOf } from "#kube/object";
import { sameJson } from "#kube/same";
import { pacedQueue } from "#rollout/pace";
import { GuestNode } from "../kinds.js";
import type { Hosting } from "../part.js";
import { clusterNameOf, machineRoster, nodeNameOf, OwnMachine, OwnMachineSet, setNameOf } from "./roster.js";
import {
  isOfUpgrade,
  namespaceOf,
  Payloads,
  payloadRef,
  payloadSecret,
  podRef,
  UPGRADE_IMAGE,
  UpgradePods,
  upgradeNamespace,
} from "./upgrade-objects.js";
import { AT_REST, goalOf, IN_PROGRESS, planUpgrade, STOPPED, turnsOf } from "./upgrade-plan.js";
import { printable } from "../printable.js";
import { type Annotations, annotate, gated, isBehind, type Outcome, troubleWith } from "../work.js";

const RETRY_MS = 5000;
const CACHE_RETRY_MS = 500;

/** Puts a version's payload in the guest. Gives what keeps its pods from running, if anything does. */
async function prepare({ context, guest, image }: Hosting, set: string, version: string): Promise<string | undefined> {
  try {
    image(UPGRADE_IMAGE);
  } catch (error) {
    return `There is no upgrade image: ${messageOf(error)}.`;
  }
  if (guest.cache(Payloads).get(keyOf(payloadRef(set, version)))) return undefined;
  const name = `token-${set}-${version}`;
  const payload = (await context.client.get(Secret, { namespace: context.namespace, name }))?.data?.payload;
  if (!payload) return `Waiting for the key payload in the Secret ${name}.`;

  try {
    const wanted = upgradeNamespace(set);
    const namespace =
      (await guest.client.get(Namespace, wanted.metadata)) ?? (await guest.client.create(Namespace, wanted));
    // Whoever made it could read the payload, and would be given privileged pods.
    if (!isOfUpgrade(namespace))
      return `The guest's namespace ${wanted.metadata.name} was not made by berth. Delete it, or rename the MachineSet.`;
    await guest.client.create(Secret, await payloadSecret(set, version, payload));
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    if (!isConflict(error)) return `The guest refuses the payload: ${printable(error.message)}`;
  }
  return undefined;
}

/** Gives Machines their turns, and keeps a payload in the guest only while one has a turn. */
export function upgradeSets(hosting: Hosting): void {
  const { context, guest } = hosting;
  const roster = context.use(machineRoster);
  const [machines, sets] = [context.cache(OwnMachine), context.cache(OwnMachineSet)];
  const [nodes, pods, payloads] = [guest.cache(GuestNode), guest.cache(UpgradePods), guest.cache(Payloads)];
  // Work is keyed by the guest's namespace, which outlives the set.
  const setKeys = new Map<string, string>();

  async function decide(set: MachineSet, cluster: HostedCluster): Promise<Outcome & { annotations: Annotations }> {
    const { name } = set.metadata;
    const goal = goalOf(set);
    const stop = (problem: string) => ({ problem, annotations: { [IN_PROGRESS]: undefined, [STOPPED]: problem } });
    if (!goal) return { annotations: AT_REST };
    if ("problem" in goal) return stop(goal.problem);
    const caches = [machines, nodes, pods, payloads];
    if (!caches.every(({ health }) => health.state === "watching"))
      return { annotations: {}, problem: troubleWith(caches), requeueAfterMs: CACHE_RETRY_MS };

    const hosts = roster.inSet(cluster, name).map((machine) => {
      const node = nodeNameOf(machine);
      if (!node || roster.ofNode(cluster, node) !== machine) return { machine };
      return { machine, node: nodes.get(node), pod: pods.get(keyOf(podRef(name, node))) };
    });
    const { annotations, hasTurns, problem, recheckAt } = planUpgrade(set, goal, hosts, Date.now());
    const obstacle = hasTurns ? await prepare(hosting, name, goal.version) : undefined;
    if (obstacle) return { ...stop(obstacle), requeueAfterMs: RETRY_MS };
    return { annotations, problem, requeueAfterMs: recheckAt < Infinity ? recheckAt - Date.now() : undefined };
  }

  const pass = gated(
    hosting,
    (namespace) => `inplaceupgrader ${namespace}`,
    async (namespace, cluster) => {
      let set = sets.get(setKeys.get(namespace) ?? "");
      if (set?.spec.clusterName !== clusterNameOf(cluster)) set = undefined;
      if (isBehind(set)) return { requeueAfterMs: CACHE_RETRY_MS };
      if (set && isPaused(set, undefined)) return {};
      const outcome = set && (await decide(set, cluster));
      if (!hosting.active()) return {};
      if (set && outcome) set = await annotate(context.client, sets.kind, set, outcome.annotations);

      const version = turnsOf(set)?.version;
      const inUse = set && version && payloadRef(set.metadata.name, version).name;
      for (const payload of payloads.values()) {
        const { metadata } = payload;
        if (metadata.namespace === namespace && metadata.name !== inUse && isOfUpgrade(payload))
          await guest.client.delete(Secret, metadata);
      }
      return outcome;
    },
  );
  const queue = pacedQueue(context, () => machines.size, pass, "hosted-upgrade");
  const addSet = (name: string | undefined) => name && queue.add(namespaceOf(name));

  context.on(OwnMachineSet, (key, now, before) => {
    const namespace = namespaceOf((now ?? before)?.metadata.name ?? "");
    if (now) setKeys.set(namespace, key);
    else setKeys.delete(namespace);
    queue.add(namespace);
  });
  context.on(OwnMachine, (_key, now, before) => [now, before].map(setNameOf).forEach(addSet));
  nodes.onChange((name, now, before) => {
    const cluster = hosting.cluster();
    const [is, was] = [now, before].map((node) => [node?.metadata.annotations, node?.status?.conditions]);
    if (cluster && !sameJson(is, was)) addSet(setNameOf(roster.ofNode(cluster, name)));
  });
  for (const cache of [pods, payloads])
    cache.onChange((_key, now, before) => queue.add((now ?? before)?.metadata.namespace ?? ""));
  hosting.onChange(() => {
    for (const namespace of setKeys.keys()) queue.add(namespace);
    for (const { metadata } of payloads.values()) queue.add(metadata.namespace ?? "");
  });
}
