import type { HostedCluster } from "#api/hosted-kinds";
import { someOf, timestamp, type Verdict } from "#kube/conditions";

type VersionStatus = NonNullable<NonNullable<HostedCluster["status"]>["versionStatus"]>;
export type Kubelets = NonNullable<VersionStatus["kubelets"]>;

const MOST = 10;
/** How many minor versions a kubelet may be behind its API server. */
const MAX_SKEW = 3;

/** A Node may report any text. */
export const versionIn = (text: unknown): string =>
  typeof text === "string" && /^v\d{1,3}\.\d{1,3}\.\d{1,3}[-+.\w]{0,48}$/.test(text) ? text : "unknown";

const minorOf = (version: string) => Number(version.split(".")[1]);

/** The commonest first. */
export function tally(versions: string[]): Kubelets {
  const counts = new Map<string, number>();
  for (const version of versions) counts.set(version, (counts.get(version) ?? 0) + 1);
  return [...counts]
    .map(([version, nodes]) => ({ version, nodes }))
    .sort((a, b) => b.nodes - a.nodes || (a.version < b.version ? -1 : 1));
}

export function versionStatus({ spec, status }: HostedCluster, version: string, kubelets: Kubelets, now: number) {
  const { history = [] } = status?.versionStatus ?? {};
  const news = history[0]?.version === version ? [] : [{ version, since: timestamp(now) }];
  return { desired: spec.release, kubelets: kubelets.slice(0, MOST), history: [...news, ...history].slice(0, MOST) };
}

export function versionVerdicts({ spec, status }: HostedCluster, version: string, kubelets: Kubelets) {
  const behindBy = (minors: number) =>
    someOf(
      kubelets.map((it) => it.version).filter((it) => minorOf(version) - minorOf(it) >= minors),
      ", ",
    );
  const [behind, farBehind] = [behindBy(1), behindBy(MAX_SKEW)];
  let Progressing: Verdict = { ok: false, reason: "UpToDate", message: "the guest is at its release and version" };
  if (behind) Progressing = { ok: true, reason: "KubeletsBehind", message: `some kubelets are still at ${behind}` };
  if (spec.release && spec.release !== status?.release)
    Progressing = {
      ok: true,
      reason: "ApplyingRelease",
      message: `${spec.release} is not applied in full; see Configured`,
    };
  const Upgradeable: Verdict = farBehind
    ? { ok: false, reason: "KubeletsTooOld", message: `first upgrade the kubelets at ${farBehind}` }
    : { ok: true, reason: "WithinSkew", message: "every kubelet would work with the next minor version" };
  return { Progressing, Upgradeable };
}
