import type { K0sConfig } from "#api/bootstrap-kinds";
import { condition, type Verdict } from "#kube/conditions";

type Status = NonNullable<K0sConfig["status"]>;

export const AVAILABLE: Verdict = { ok: true, reason: "Available", message: "" };

export function pausedStatus(config: K0sConfig, now: number): Status {
  const others = (config.status?.conditions ?? []).filter(({ type }) => type !== "Paused");
  const paused = { ok: true, reason: "Paused", message: "This object or its Cluster is paused." };
  return { ...config.status, conditions: [...others, condition(config, "Paused", paused, now)] };
}

/** The status for both of Cluster API's contracts. Data that was published stays so, whatever becomes of its token. */
export function statusOf(config: K0sConfig, verdict: Verdict, tokenExpires: string | undefined, now: number): Status {
  const created = verdict.ok || config.status?.dataSecretName !== undefined;
  return {
    ...(created && { dataSecretName: config.metadata.name, ready: true, initialization: { dataSecretCreated: true } }),
    tokenExpires,
    conditions: [
      condition(config, "Ready", verdict, now),
      condition(config, "DataSecretAvailable", created ? AVAILABLE : verdict, now),
      condition(config, "Paused", { ok: false, reason: "NotPaused", message: "" }, now),
    ],
  };
}
