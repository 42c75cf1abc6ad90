import { join } from "node:path";
import { Cluster } from "#sandbox/cluster";
import { ROOT } from "../../scripts/bundle.js";
import { DEPLOY } from "../harness/deploy.js";

export interface Settings {
  seconds: number;
  rounds: number;
  macs: number;
  rate: number;
}

/** What each file in scenarios/ exports as `scenario`. It prints its figures, and throws at a wrong answer. */
export type Scenario = (settings: Settings) => Promise<void>;

/** A cluster that runs the shipped bundles. */
export function startCluster(): Promise<Cluster> {
  return Cluster.start({
    deployFolder: DEPLOY,
    bundle: (program) => join(ROOT, "dist", `${program}.js`),
  });
}
