import type { HostedCluster } from "#api/hosted-kinds";
import { someOf, type Verdict } from "#kube/conditions";
import { keyOf } from "#kube/object";
import { clusterFromFile } from "#remote/from-file";
import type { Context } from "#runtime/feature";
import { writeShare } from "#runtime/status";
import { abroad } from "./abroad.js";
import { type Hold, holdOn } from "./gate.js";
import { OwnCluster, OwnConfigMap } from "./kinds.js";
import type { Hosting } from "./part.js";
import { imageOf, releaseMapName } from "./release.js";

export interface HostingOptions {
  targetKubeconfig: string;
  infraKubeconfig?: string;
  operateOnRelease?: string;
}

export function startHosting(context: Context, options: HostingOptions): Hosting {
  const { namespace } = context;
  const reach = (name: string, file: string | undefined) =>
    abroad(
      context,
      name,
      file ? clusterFromFile(context, file, { name: `the ${name} cluster` }).client : context.client,
    );
  const cluster = (): HostedCluster | undefined => [...context.cache(OwnCluster).values()][0];
  const hold = (): Hold | undefined => {
    const now = cluster();
    return now && holdOn(now, options.operateOnRelease, Date.now());
  };
  const images = () =>
    context.cache(OwnConfigMap).get(keyOf({ namespace, name: releaseMapName(cluster()?.spec ?? {}) ?? "" }));
  const problems = new Map<string, string>();
  const listeners: (() => void)[] = [];
  let last = "";
  const queue = context.queue(async () => {
    const now = cluster();
    const held = hold();
    const state = JSON.stringify([now?.metadata.uid, now?.spec, held?.reason, images()?.data]);
    if (state !== last) listeners.forEach((listener) => listener());
    last = state;
    if (held?.until) queue.addAfter("", held.until - Date.now());
    if (!now) return;
    const message = someOf([...problems].map(([subject, problem]) => `${subject}: ${problem}`).sort(), "; ");
    const Configured: Verdict = held
      ? { ok: false, ...held }
      : { ok: !message, reason: message ? "Failed" : "Configured", message };
    await writeShare(context, OwnCluster, now, { manager: "berth-hosted", fields: {}, verdicts: { Configured } });
  });
  context.on(OwnCluster, () => queue.add(""));
  context.on(OwnConfigMap, () => queue.add(""));
  return {
    context,
    guest: reach("guest", options.targetKubeconfig),
    infra: reach("infrastructure", options.infraKubeconfig),
    cluster,
    active: () => (hold() ? undefined : cluster()),
    onChange(listener) {
      listeners.push(listener);
      listener();
    },
    image: (component) => imageOf(cluster()?.spec ?? {}, images(), component),
    report(subject, problem) {
      if (problems.get(subject) === problem) return;
      if (problem === undefined) problems.delete(subject);
      else problems.set(subject, problem);
      queue.add("");
    },
  };
}
