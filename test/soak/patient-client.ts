import { type CallOptions, Client } from "#kube/client";
import { hasCode } from "#kube/errors";
import type { Kind, KubeObject } from "#kube/object";
import { eventually } from "#sandbox/eventually";

const PATIENCE = { timeoutMs: 180_000, intervalMs: 200 };

/** A user who outwaits a restart of the API server, and can be asked to hold still. */
export class PatientClient extends Client {
  #gate: Promise<unknown> = Promise.resolve();

  /** Runs `work` with none of this client's writes under way. */
  alone<T>(work: () => Promise<T>): Promise<T> {
    const result = this.#gate.then(work);
    this.#gate = result.catch(() => {});
    return result;
  }

  override create<T extends KubeObject>(kind: Kind<T>, object: T, options?: CallOptions): Promise<T> {
    // An earlier try may have been stored and its answer lost.
    const attempt = () =>
      super.create(kind, object, options).catch((error) => (hasCode(error, 409) ? object : Promise.reject(error)));
    return this.alone(() => eventually(attempt, PATIENCE));
  }

  override delete(...args: Parameters<Client["delete"]>): Promise<void> {
    return this.alone(() => eventually(() => super.delete(...args), PATIENCE));
  }
}
