import { VirtualMachineNetworkConfig as Claim, IPPool } from "#api/kinds";
import { findCondition } from "#kube/conditions";
import { keyOf } from "#kube/object";
import { VirtualMachine, VirtualMachineInstance } from "#kubevirt/kinds";
import { ledgerService } from "#ledger/service";
import { defineFeature } from "#runtime/feature";
import { Reconciler } from "./reconciler.js";

/** Pools are often applied by the hundred, and each new one has every VM looked at again. */
const NEW_POOL_DELAY_MS = 50;

export const kubevirt = defineFeature({
  name: "kubevirt",
  aliases: ["vm"],
  description: "Keeps a claim for each KubeVirt VM on a pooled network",
  workers: 8,
  services: [ledgerService],
  watches: [VirtualMachine, VirtualMachineInstance, Claim, IPPool],
  permissions: [{ kind: Claim, verbs: ["create", "patch", "delete"] }],
  start(context) {
    const reconciler = new Reconciler(context, context.use(ledgerService));
    const queue = context.queue((key) => reconciler.reconcile(key));
    const machineKinds = [VirtualMachine, VirtualMachineInstance] as const;
    const sweeps = context.queue(async () => {
      for (const kind of machineKinds)
        for (const { metadata } of context.cache<VirtualMachine | VirtualMachineInstance>(kind).values())
          queue.add(keyOf(metadata));
    }, "kubevirt-sweep");

    let started = false;
    for (const kind of machineKinds) {
      context.on<VirtualMachine | VirtualMachineInstance>(kind, (key, now) => {
        if (!now) reconciler.deletedAt.set(key, Date.now());
        queue.add(key);
      });
    }
    context.on(IPPool, (_key, _now, before) => {
      if (started && !before) sweeps.addAfter("all", NEW_POOL_DELAY_MS);
    });
    context.on(Claim, (key, now, before) => {
      if (started && !before) reconciler.appearedAt.set(key, Date.now());
      queue.add(key);
      const allocated = findCondition(now, "Allocated");
      const isNews =
        started && allocated?.status === "False" && allocated.message !== findCondition(before, "Allocated")?.message;
      if (isNews && !now?.spec.paused) reconciler.warn(key, allocated.reason, allocated.message);
    });
    started = true;
  },
});
