import type { Client } from "#kube/client";
import type { Verdict } from "#kube/conditions";
import { ApiError, messageOf } from "#kube/errors";
import { writeShare } from "#runtime/status";
import { GuestNode, OwnCluster } from "../kinds.js";
import type { Part } from "../part.js";
import { tally, versionIn, versionStatus, versionVerdicts } from "./versions.js";

const PROBE_MS = 3000;
/** Nodes that join together share one write. */
const PACE_MS = 500;

const versionOf = (node: GuestNode | undefined) => node && versionIn(node.status?.nodeInfo?.kubeletVersion);

const needs = { home: { watches: [], permissions: [] }, guest: { watches: [GuestNode], permissions: [] } };

async function probe(client: Client): Promise<{ version?: string; Available: Verdict }> {
  try {
    const { gitVersion } = await client.request<{ gitVersion?: string }>("GET", "/version");
    await client.text("/readyz");
    const Available = { ok: true, reason: "Ready", message: "the guest's API server is ready" };
    return { version: versionIn(gitVersion), Available };
  } catch (error) {
    const Available =
      error instanceof ApiError
        ? { ok: false, reason: "NotReady", message: `the guest's API server answers ${error.code}; see its /readyz` }
        : { ok: false, reason: "Unreachable", message: messageOf(error) };
    return { Available };
  }
}

/** While the guest is down, its versions stay as they were last seen. */
export const guestStatus: Part = {
  name: "hcpstatus",
  ...needs,
  start({ context, guest, active, onChange }) {
    const nodes = guest.cache(GuestNode);
    let seen: Awaited<ReturnType<typeof probe>> | undefined;

    const writes = context.queue(async (share) => {
      const cluster = active();
      if (!cluster || !seen) return;
      const { version, Available } = seen;
      const manager = `berth-hosted-${share}`;
      if (share === "health")
        return writeShare(context, OwnCluster, cluster, { manager, fields: {}, verdicts: { Available } });
      if (!version || !nodes.hasSynced) return;
      const kubelets = tally([...nodes.values()].flatMap((node) => versionOf(node) ?? []));
      const fields = { version, versionStatus: versionStatus(cluster, version, kubelets, Date.now()) };
      const verdicts = versionVerdicts(cluster, version, kubelets);
      await writeShare(context, OwnCluster, cluster, { manager, fields, verdicts }, () => false);
    }, "hosted-status");
    const review = () => ["health", "versions"].forEach((share) => writes.add(share));

    const probes = context.queue(async () => {
      seen = active() && (await probe(guest.client));
      review();
      return seen && { requeueAfterMs: PROBE_MS };
    }, "hosted-probe");
    onChange(() => probes.add(""));
    context.on(OwnCluster, review);
    nodes.onChange((_key, now, before) => versionOf(now) !== versionOf(before) && writes.addAfter("versions", PACE_MS));
    void nodes.synced.then(review);
  },
};

export const nodeCount: Part = {
  name: "nodecount",
  ...needs,
  start({ context, guest, active, onChange }) {
    const nodes = guest.cache(GuestNode);
    const queue = context.queue(async () => {
      const cluster = active();
      if (!cluster || !nodes.hasSynced) return;
      const share = { manager: "berth-hosted-node-count", fields: { nodeCount: nodes.size }, verdicts: {} };
      await writeShare(context, OwnCluster, cluster, share);
    }, "hosted-node-count");
    const soon = () => queue.addAfter("", PACE_MS);
    onChange(() => queue.add(""));
    context.on(OwnCluster, soon);
    nodes.onChange((_key, now, before) => !(now && before) && soon());
    void nodes.synced.then(() => queue.add(""));
  },
};
