import type { HostedCluster } from "#api/hosted-kinds";

export interface Hold {
  reason: "OtherRelease" | "Paused" | "Deleting";
  message: string;
  /** When it ends by itself. */
  until?: number;
}

/** Why the guest must be left alone now, if it must. */
export function holdOn(
  { metadata, spec }: HostedCluster,
  ownRelease: string | undefined,
  now: number,
): Hold | undefined {
  if (ownRelease !== undefined && ownRelease !== spec.release)
    return { reason: "OtherRelease", message: `this process serves only the release ${ownRelease}` };

  const pause = spec.pausedUntil?.trim().toUpperCase() ?? "FALSE";
  if (pause === "TRUE") return { reason: "Paused", message: "spec.pausedUntil is true; remove it to go on" };
  if (pause !== "FALSE") {
    const until = Date.parse(pause);
    // Whoever mistyped the time still meant to pause.
    if (Number.isNaN(until))
      return { reason: "Paused", message: `spec.pausedUntil is ${pause}, which is no time; correct or remove it` };
    if (until > now) return { reason: "Paused", message: `spec.pausedUntil is ${pause}`, until };
  }
  return metadata.deletionTimestamp ? { reason: "Deleting", message: "the HostedCluster is being deleted" } : undefined;
}
