import { backoffMs, pause } from "#kube/backoff";
import { hasCode, messageOf } from "#kube/errors";
import { CustomResourceDefinition } from "#kube/kinds";
import type { Daemon } from "#runtime/daemon";

/** Creates or updates berth's CRDs. Waits for an API server that is not up yet, but not for a permission. */
export async function installCrds({ client, log, health, signal }: Daemon): Promise<void> {
  let problems = ["installing the CRDs"];
  health.notReadyWhile(() => problems);
  // Loaded only here, since building the schemas costs time and memory.
  const { crds } = await import("#api/crds");
  for (let failures = 1; problems.length > 0 && !signal.aborted; failures++) {
    try {
      await Promise.all(crds().map((crd) => client.apply(CustomResourceDefinition, crd, { signal })));
      problems = [];
    } catch (error) {
      if (signal.aborted) return;
      if (hasCode(error, 403) || hasCode(error, 422))
        throw new Error(
          `--create-crds: ${messageOf(error)}. Drop the flag, and have an administrator apply deploy/crds`,
        );
      problems = [`cannot install the CRDs: ${messageOf(error)}`];
      log.warn({ cause: messageOf(error) }, "could not install the CRDs; will retry");
      await pause(backoffMs(failures, 250, 10_000), signal);
    }
  }
}
