import type { ContentSource, K0sConfig } from "#api/bootstrap-kinds";
import type { Client } from "#kube/client";
import { ConfigMap, Secret } from "#kube/kinds";
import { Blocked } from "./blocked.js";
import type { File } from "./plan.js";

/** Reads what a config refers to, and only ever in the config's own namespace. */
export async function contentsOf(client: Client, { metadata: { namespace }, spec = {} }: K0sConfig) {
  async function read({ secretRef, configMapRef }: ContentSource, field: string): Promise<Buffer> {
    const { name = "", key = "" } = secretRef ?? configMapRef ?? {};
    const kind = secretRef ? Secret : ConfigMap;
    const object = await client.get<ConfigMap>(kind, { namespace, name });
    if (!object) throw new Blocked(`${field}: there is no ${kind.kind} ${name} in ${namespace}.`);
    const { data = {}, binaryData = {} } = object;
    if (Object.hasOwn(data, key)) return Buffer.from(data[key] ?? "", secretRef ? "base64" : "utf8");
    if (Object.hasOwn(binaryData, key)) return Buffer.from(binaryData[key] ?? "", "base64");
    throw new Blocked(`${field}: the ${kind.kind} ${name} has no key ${key}.`);
  }

  const files: File[] = [];
  for (const [index, { path, permissions, content = "", contentFrom }] of (spec.files ?? []).entries())
    files.push({
      path,
      mode: Number.parseInt(permissions ?? (contentFrom?.secretRef ? "600" : "644"), 8),
      content: contentFrom ? await read(contentFrom, `spec.files[${index}].contentFrom`) : content,
    });
  const custom = spec.provisioner?.customUserDataRef;
  return { files, customText: custom && (await read(custom, "spec.provisioner.customUserDataRef")).toString() };
}
