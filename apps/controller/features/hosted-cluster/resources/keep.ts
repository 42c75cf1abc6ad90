import type { HostedCluster } from "#api/hosted-kinds";
import { backoffMs } from "#kube/backoff";
import { someOf } from "#kube/conditions";
import { messageOf } from "#kube/errors";
import { keyOf } from "#kube/object";
import { writeShare } from "#runtime/status";
import { Contests } from "../keeper/contests.js";
import { Discovery } from "../keeper/discovery.js";
import { INVENTORY, Inventory } from "../keeper/inventory.js";
import { Pass, Superseded } from "../keeper/pass.js";
import { Seals } from "../keeper/seals.js";
import { OwnCluster, OwnConfigMap, OwnSecret } from "../kinds.js";
import type { Hosting } from "../part.js";
import { sourcesOf } from "./sources.js";
import { forbiddenService, OwnService } from "./webhooks.js";

const GATHER_MS = 50;
/** Slows a fight with another writer, which would otherwise go as fast as both can write. */
const CONTESTED_MS = 1000;
/** For kinds that cannot be watched, and for a contest's end. */
const RESYNC_MS = 60_000;

/** Keeps the guest's objects as the HostedCluster's sources give them. */
export function keepResources({ context, guest, active, image, onChange, report, awaitPasses }: Hosting): void {
  const { log, namespace, signal } = context;
  let contests = new Contests();
  const passEnded = awaitPasses();
  const seals = new Seals(guest.client, log.child({ cluster: "guest" }), signal, () =>
    queue.addAfter("", contests.current(Date.now()).length > 0 ? CONTESTED_MS : GATHER_MS),
  );
  let inventory: Inventory | undefined;
  let problems = new Map<string, string>();
  let failures = 0;

  async function runPass(cluster: HostedCluster): Promise<Pick<Pass, "problems" | "shouldRetry">> {
    const { uid, generation } = cluster.metadata;
    if (!inventory || inventory.owner.metadata.uid !== uid) {
      inventory = await Inventory.load(context, cluster);
      contests = new Contests();
    }
    const services = [...context.cache(OwnService).values()];
    const sources = sourcesOf({
      cluster,
      image,
      configMap: (name) => context.cache(OwnConfigMap).get(keyOf({ namespace, name })),
      secret: (name) => context.cache(OwnSecret).get(keyOf({ namespace, name })),
      forbiddenService: (object) => forbiddenService(object, services),
    });
    const client = guest.client.with({
      beforeWrite() {
        const now = active()?.metadata;
        if (signal.aborted || now?.uid !== uid || now?.generation !== generation) throw new Superseded();
      },
    });
    const onContest = (object: string, cause: string) => log.warn({ object, cause }, "a change keeps being undone");
    const pass = new Pass({ client, discovery: new Discovery(client, signal), inventory, seals, contests, onContest });
    await pass.run(sources);
    await inventory.save();
    return pass;
  }

  function show(cluster: HostedCluster): Promise<void> {
    const contested = contests.current(Date.now());
    const Contested =
      contested.length > 0
        ? {
            ok: true,
            reason: "ChangesUndone",
            message: `${someOf(contested, "; ")}. Stop that writer, or change the spec`,
          }
        : { ok: false, reason: "NoRival", message: "no other writer keeps undoing berth's changes" };
    const release = problems.size === 0 ? cluster.spec.release : cluster.status?.release;
    const share = { manager: "berth-hosted-resources", fields: { release }, verdicts: { Contested } };
    return writeShare(context, OwnCluster, cluster, share, ({ status }) => status === "True");
  }

  const queue = context.queue(async () => {
    const cluster = active();
    if (!cluster) return;
    const outcome = await runPass(cluster).catch((error) =>
      error instanceof Superseded
        ? undefined
        : { problems: new Map([["resources", messageOf(error)]]), shouldRetry: true },
    );
    if (!outcome) return { requeueAfterMs: GATHER_MS };
    for (const subject of [...problems.keys(), ...outcome.problems.keys()])
      report(subject, outcome.problems.get(subject));
    ({ problems } = outcome);
    passEnded(cluster);
    const latest = active();
    if (latest && latest.metadata.generation === cluster.metadata.generation) await show(latest);
    failures = outcome.shouldRetry ? failures + 1 : 0;
    return { requeueAfterMs: failures > 0 ? backoffMs(failures, 250, 10_000) : RESYNC_MS };
  }, "hosted-resources");

  const soon = () => queue.addAfter("", GATHER_MS);
  onChange(soon);
  context.on(OwnCluster, (_key, now, before) => now?.status?.version !== before?.status?.version && soon());
  context.on(OwnConfigMap, soon);
  context.on(OwnService, soon);
  context.on(OwnSecret, (key, now) => {
    const isInventory = key === keyOf({ namespace, name: INVENTORY });
    if (isInventory && !now) inventory?.lost();
    if (!isInventory || !now) soon();
  });
}
