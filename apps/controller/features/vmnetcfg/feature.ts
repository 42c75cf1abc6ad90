import { VirtualMachineNetworkConfig as Claim } from "#api/kinds";
import { findCondition } from "#kube/conditions";
import { isNotFound } from "#kube/errors";
import { parseKey } from "#kube/object";
import { sameJson } from "#kube/same";
import { claimedNics } from "#ledger/claim-demands";
import { ledgerService } from "#ledger/service";
import { defineFeature } from "#runtime/feature";
import { claimStatus } from "./status.js";

export const vmnetcfg = defineFeature({
  name: "vmnetcfg",
  aliases: ["claims"],
  description: "Gives each VirtualMachineNetworkConfig its addresses",
  workers: 16,
  services: [ledgerService],
  watches: [Claim],
  permissions: [{ kind: Claim, subresource: "status", verbs: ["update"] }],
  start(context) {
    const ledger = context.use(ledgerService);

    const queue = context.queue(async (key) => {
      const claim = context.cache(Claim).get(key);
      const status = claim && claimStatus(claim, (demand) => ledger.outcomeOf(demand), Date.now());
      if (!status || sameJson(status, claim.status)) return;
      try {
        await context.client.replace(Claim, { ...claim, status }, { subresource: "status" });
      } catch (error) {
        if (isNotFound(error)) return;
        throw error;
      }
      const now = findCondition({ ...claim, status }, "Allocated");
      const isNews = now?.status === "False" && now.reason !== findCondition(claim, "Allocated")?.reason;
      if (isNews && !claim.spec.paused) context.events.warn(Claim, claim.metadata, now.reason, now.message);
    });

    ledger.track(Claim, (key) => queue.add(key));
    context.on(Claim, (key, claim) => {
      if (!claim) return ledger.retract(Claim, parseKey(key));
      const demands = claimedNics(claim).flatMap(({ demand }) => demand ?? []);
      if (!ledger.declare(Claim, claim.metadata, demands)) queue.add(key);
    });
    context.dump(() => [...context.cache(Claim).values()]);
  },
});
