import type { Logger } from "pino";
import type { Client } from "#kube/client";
import { ApiError, isConflict, isNotFound } from "#kube/errors";
import { Events } from "#kube/events";
import { MultiIndex } from "#kube/multi-index";
import { isPending, ServingRequest, type SigningRequest } from "./kinds.js";
import { type AltName, altName, type Records } from "./names.js";
import { type Shape, shapeOf } from "./shape.js";

/** Time for a record that is on its way, or for another approver, before a request is worth a warning. */
const GRACE_MS = 3000;

interface Pending {
  request: SigningRequest;
  warnAt: number;
  shape?: Shape;
  approved?: boolean;
}

/** Decides the serving requests of one cluster. It never denies, since another approver or a person may know more. */
export class Approver {
  private readonly pending = new Map<string, Pending>();
  /** Each waiting request, by the names that it depends on. */
  private readonly asked = new MultiIndex();
  private readonly events: Events;

  constructor(
    private readonly client: Client,
    private readonly records: Records,
    private readonly enqueue: (name: string) => void,
    private readonly log: Logger,
  ) {
    this.events = new Events(client, "berth-controller", log);
  }

  observe(name: string, request: SigningRequest | undefined): void {
    if (request && isPending(request)) {
      this.pending.set(name, { warnAt: performance.now() + GRACE_MS, ...this.pending.get(name), request });
      this.enqueue(name);
    } else {
      this.pending.delete(name);
      this.asked.set(name, []);
    }
  }

  /** Call it with the names whose records have changed. */
  reconsider(names: AltName[]): void {
    for (const request of this.asked.withAny(names)) this.enqueue(request);
  }

  async reconcile(name: string): Promise<{ requeueAfterMs?: number } | void> {
    const entry = this.pending.get(name);
    if (!entry || entry.approved) return {};
    const shape = (entry.shape ??= await shapeOf(entry.request.spec));
    if (this.pending.get(name) !== entry) return {};
    if ("fault" in shape) return this.warn(entry, "NotAServingRequest", `Left pending, because ${shape.fault}.`);

    const { node, names } = shape;
    this.asked.set(name, [altName(node), ...names]);
    const onRecord = this.records.of(node);
    if (!onRecord) return {};
    const unknown = names.filter((asked) => !onRecord.has(asked));
    if (unknown.length === 0) return this.approve(entry, node);
    const quoted = JSON.stringify(unknown.join(", ").slice(0, 400));
    return this.warn(
      entry,
      "NotOnRecord",
      `Not on record for the node ${node}: ${quoted}. ${this.records.remedy(node)}`,
    );
  }

  private async approve(entry: Pending, node: string): Promise<void> {
    const { metadata, status } = entry.request;
    const message = `berth has every name and address on record for the node ${node}.`;
    const approval = { type: "Approved", status: "True", reason: "AutoApproved", message };
    const patch = { metadata, status: { conditions: [...(status?.conditions ?? []), approval] } };
    try {
      await this.client.patch(ServingRequest, metadata, patch, { subresource: "approval" });
    } catch (error) {
      if (error instanceof ApiError && !isConflict(error) && !isNotFound(error))
        await this.events.warnOnce(ServingRequest, metadata, "ApprovalFailed", `Will retry: ${error.message}`);
      throw error;
    }
    entry.approved = true;
    this.log.info({ request: metadata.name, node }, "approved a serving certificate");
  }

  private async warn({ request, warnAt }: Pending, reason: string, message: string) {
    const requeueAfterMs = warnAt - performance.now();
    if (requeueAfterMs > 0) return { requeueAfterMs };
    await this.events.warnOnce(ServingRequest, request.metadata, reason, message);
    return {};
  }
}
