import type { Logger } from "pino";
import { pause } from "#kube/backoff";
import { messageOf } from "#kube/errors";
import type { OwnState } from "../own-state.js";
import { type IdentityOptions, identifyHost } from "./host.js";

/** Addresses change, and cloud-init may finish after the agent has started. */
const REREAD_MS = 60_000;

export async function reportIdentity(own: OwnState, options: IdentityOptions, log: Logger, signal: AbortSignal) {
  while (!signal.aborted) {
    try {
      const { identity, providerID, source, problem } = identifyHost(options);
      own.report({ identity, providerID: { value: providerID, source, problem } });
    } catch (error) {
      log.warn({ cause: messageOf(error) }, "cannot read the host's identity; will retry");
    }
    await pause(REREAD_MS, signal);
  }
}
