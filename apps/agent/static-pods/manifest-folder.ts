import { lstat, readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { parseAllDocuments } from "yaml";
import type { Metadata } from "#kube/object";
import { ATTEMPT_ANNOTATION, SET_LABEL } from "#rollout/static-kinds";
import type { Manifest } from "./record.js";

const OWN_FILE = /^berth-([a-z0-9][-a-z0-9]{0,62})\.json$/;
const fileOf = (name: string) => `berth-${name}.json`;

function metadataIn(text: string): Partial<Metadata> | undefined {
  const [document] = parseAllDocuments(text, { uniqueKeys: false });
  if (!document || document.errors.length > 0) return undefined;
  return (document.toJS() as { metadata?: Partial<Metadata> } | null)?.metadata;
}

const podIn = (text: string) => {
  const { namespace, name } = metadataIn(text) ?? {};
  return `${namespace || "default"}/${name}`;
};

/** The kubelet's folder of static pods. A file there is berth's only if both its name and its pod's label say so. */
export class ManifestFolder {
  constructor(private readonly path: string) {}

  /** berth's manifests, by set. */
  async own(): Promise<Map<string, Manifest>> {
    const found = new Map<string, Manifest>();
    for (const name of (await readdir(this.path)).flatMap((file) => OWN_FILE.exec(file)?.[1] ?? [])) {
      const present = await this.read(name);
      if (typeof present === "object") found.set(name, present);
    }
    return found;
  }

  /** Makes the set's file hold `manifest`, or not exist. Throws if another's file is in the way. */
  async keep(name: string, manifest: string | undefined): Promise<void> {
    const file = join(this.path, fileOf(name));
    const present = await this.read(name);
    if (manifest === undefined) return typeof present === "object" ? rm(file) : undefined;
    if (present === "foreign") throw new Error(`${fileOf(name)} was not written by berth: move it away`);
    if (present?.manifest === manifest) return;
    await this.refuseRival(name, podIn(manifest));

    // A rename is atomic only within one mount, and the kubelet ignores a name that begins with a dot.
    const temporary = join(this.path, `.${fileOf(name)}.tmp`);
    try {
      await writeFile(temporary, manifest, { mode: 0o600, flush: true });
      await rename(temporary, file);
    } finally {
      await rm(temporary, { force: true });
    }
  }

  private async read(name: string): Promise<Manifest | "foreign" | undefined> {
    const file = join(this.path, fileOf(name));
    if (!(await readdir(this.path)).includes(fileOf(name))) return undefined;
    if (!(await lstat(file)).isFile()) return "foreign";
    const manifest = await readFile(file, "utf8");
    const { labels, annotations } = metadataIn(manifest) ?? {};
    const attempt = annotations?.[ATTEMPT_ANNOTATION];
    return labels?.[SET_LABEL] === name && typeof attempt === "string" ? { attempt, manifest } : "foreign";
  }

  /** Of two files for one pod the kubelet runs either, so a second would displace the first. */
  private async refuseRival(name: string, pod: string): Promise<void> {
    for (const entry of await readdir(this.path, { withFileTypes: true })) {
      if (!entry.isFile() || entry.name.startsWith(".") || entry.name === fileOf(name)) continue;
      if (podIn(await readFile(join(this.path, entry.name), "utf8")) === pod)
        throw new Error(`${entry.name}, which berth did not write, already has the pod ${pod}: move it away`);
    }
  }
}
