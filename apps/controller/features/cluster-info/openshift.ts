import { parse } from "yaml";
import * as z from "zod";
import type { ClusterStatus } from "#fleet/kinds";
import type { ConfigMap } from "#kube/kinds";
import { keyOf } from "#kube/object";
import { type ClusterVersion, CONSOLE_CONFIG } from "./kinds.js";

const CONSOLE_KEY = "console-config.yaml";
const url = z.string().max(2048).nullish();
const ConsoleConfig = z
  .object({ clusterInfo: z.object({ consoleBaseAddress: url, masterPublicURL: url }).nullish() })
  .nullish();

export function readConsole(config: ConfigMap | undefined): { consoleURL?: string; apiURL?: string } {
  try {
    const info = ConsoleConfig.parse(parse(config?.data?.[CONSOLE_KEY] ?? "", { logLevel: "error" }))?.clusterInfo;
    return { consoleURL: info?.consoleBaseAddress || undefined, apiURL: info?.masterPublicURL || undefined };
  } catch {
    throw new Error(`${CONSOLE_KEY} in the ConfigMap ${keyOf(CONSOLE_CONFIG)} is not a console's YAML configuration`);
  }
}

export function openShiftDistribution(found: ClusterVersion | undefined): ClusterStatus["distributionInfo"] {
  // OpenShift 3 had no ClusterVersion.
  if (!found) return { type: "OCP", ocp: { version: "3", desiredVersion: "3" } };
  const { history, desired, availableUpdates, conditions } = found.status ?? {};
  const version = history?.find(({ state }) => state === "Completed")?.version;
  const isFailing = conditions?.some(({ type, status }) => type === "Failing" && status === "True") ?? false;
  const ocp = {
    version,
    desiredVersion: desired?.version,
    availableUpdates: availableUpdates?.map((update) => update.version),
    upgradeFailed: isFailing && version !== desired?.version,
  };
  return { type: "OCP", ocp };
}
