import { isPaused, type MachineSet } from "#capi/kinds";
import { isConflict } from "#kube/errors";
import { Node } from "#kube/kinds";
import { MultiIndex } from "#kube/multi-index";
import { keyOf, parseKey } from "#kube/object";
import type { Pod } from "#kube/pods";
import { GuestNode } from "../kinds.js";
import type { Hosting } from "../part.js";
import { machineRoster, nodeNameOf, OwnMachine, OwnMachineSet, setNameOf } from "./roster.js";
import { isOfUpgrade, podRef, UPGRADE_IMAGE, UpgradePods, upgradePod } from "./upgrade-objects.js";
import { turnsOf } from "./upgrade-plan.js";
import { nextStep } from "./upgrade-step.js";
import { annotate, gated, isBehind } from "../work.js";

/** Takes each node that has a turn through its upgrade, and removes the upgrade pods of all others. */
export function upgradeNodes(hosting: Hosting): void {
  const { context, guest } = hosting;
  const roster = context.use(machineRoster);
  const [nodes, pods] = [guest.cache(GuestNode), guest.cache(UpgradePods)];
  const podsByNode = new MultiIndex();
  const turnsBySet = new Map<string, { set: MachineSet; turns: ReturnType<typeof turnsOf> }>();

  const remove = async ({ metadata: { name, namespace, uid, deletionTimestamp } }: Pod) => {
    if (!deletionTimestamp) await guest.client.delete(UpgradePods, { name, namespace, uid });
  };
  const create = async (pod: Pod) => {
    try {
      await guest.client.create(UpgradePods, pod);
    } catch (error) {
      const holder = isConflict(error) ? await guest.client.get(UpgradePods, pod.metadata) : undefined;
      if (holder && isOfUpgrade(holder) && holder.spec.nodeName === pod.spec.nodeName) return;
      // Any kubelet can take the name, with a mirror pod.
      if (holder) await remove(holder);
      throw error;
    }
  };

  const advance = gated(
    hosting,
    (name) => `inplaceupgrader ${name}`,
    async (name, cluster) => {
      if (!nodes.hasSynced || !pods.hasSynced) return {};
      const [node, machine] = [nodes.get(name), roster.ofNode(cluster, name)];
      const setName = setNameOf(machine) ?? "";
      const { set, turns } = turnsBySet.get(setName) ?? {};
      if (isBehind(node, machine) || (set && isPaused(set, undefined))) return {};
      const hasTurn = node && machine && turns?.machines.has(machine.metadata.name);
      const own = hasTurn ? keyOf(podRef(setName, name)) : undefined;
      const here = podsByNode.withAny([name]).flatMap((key) => pods.get(key) ?? []);
      const pod = here.find(({ metadata }) => keyOf(metadata) === own);
      for (const other of here) if (other !== pod) await remove(other);
      if (!hasTurn || !turns) return {};

      const step = nextStep(turns.version, machine, node, pod, Date.now());
      if (step.do === "annotateNode") await annotate(guest.client, Node, node, step.annotations);
      if (step.do === "annotateMachine")
        await annotate(context.client, context.cache(OwnMachine).kind, machine, step.annotations);
      if (step.do === "createPod") await create(upgradePod(setName, name, turns.version, hosting.image(UPGRADE_IMAGE)));
      if (step.do === "deletePod" && pod) await remove(pod);
      return { requeueAfterMs: step.do === "wait" ? step.ms : undefined };
    },
  );
  const queue = context.queue(advance, "hosted-upgrade-node");
  const add = (name: string | undefined) => name && queue.add(name);
  const addAll = () => {
    for (const { metadata } of nodes.values()) add(metadata.name);
    for (const { spec } of pods.values()) add(spec.nodeName);
  };

  context.on(OwnMachineSet, (key, set, before) => {
    const { name } = parseKey(key);
    const turns = turnsOf(set);
    if (set) turnsBySet.set(name, { set, turns });
    else turnsBySet.delete(name);
    for (const machine of [...(turns?.machines ?? []), ...(turnsOf(before)?.machines ?? [])])
      add(nodeNameOf(context.cache(OwnMachine).get(keyOf({ namespace: context.namespace, name: machine }))));
  });
  context.on(OwnMachine, (_key, now, before) => [now, before].map(nodeNameOf).forEach(add));
  nodes.onChange(add);
  pods.onChange((key, now) => {
    const node = now && isOfUpgrade(now) ? now.spec.nodeName : undefined;
    podsByNode.set(key, node ? [node] : []).forEach(add);
  });
  hosting.onChange(addAll);
  void Promise.all([nodes.synced, pods.synced]).then(addAll);
}
