import { pause } from "#kube/backoff";
import type { Client } from "#kube/client";
import { isNotFound } from "#kube/errors";
import type { Kind } from "#kube/object";
import type { Manifest } from "./wanted.js";

interface Resource {
  name: string;
  kind: string;
  namespaced: boolean;
}

const NEW_CRD_MS = 3000;

/** Where the guest serves each kind, as seen during one pass. */
export class Discovery {
  private readonly groups = new Map<string, Resource[]>();
  private patientUntil = 0;

  constructor(
    private readonly client: Client,
    private readonly signal: AbortSignal,
  ) {}

  /** A CRD's kind is served a moment after it is written. */
  expectNewKinds(): void {
    this.patientUntil = Date.now() + NEW_CRD_MS;
  }

  async kindOf(object: Manifest): Promise<Kind> {
    const { apiVersion, kind } = object;
    const resources = this.groups.get(apiVersion) ?? (await this.ask(apiVersion));
    this.groups.set(apiVersion, resources);
    const found = resources.find((resource) => resource.kind === kind && !resource.name.includes("/"));
    if (found) return { apiVersion, kind, plural: found.name, namespaced: found.namespaced };
    if (Date.now() >= this.patientUntil) throw new Error(`the guest serves no ${kind} in ${apiVersion}`);
    await pause(100, this.signal);
    this.groups.delete(apiVersion);
    return this.kindOf(object);
  }

  private async ask(apiVersion: string): Promise<Resource[]> {
    try {
      const path = `/${apiVersion.includes("/") ? "apis" : "api"}/${apiVersion}`;
      return (await this.client.request<{ resources: Resource[] }>("GET", path)).resources;
    } catch (error) {
      if (isNotFound(error)) return [];
      throw error;
    }
  }
}
