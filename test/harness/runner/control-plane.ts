import { ensureControlPlane } from "#sandbox/binaries";
import { fetchTools, findClusterTool } from "../../cluster/runner/tools.js";

export default async function setup(): Promise<void> {
  await ensureControlPlane(console.log);
  // Elsewhere the chart's tests are skipped without helm, which is not worth a large download.
  if (process.env.CI && !findClusterTool("helm")) await fetchTools();
}
