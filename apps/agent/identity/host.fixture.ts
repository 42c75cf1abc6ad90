import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/** A tree for `--host-root`, made in `parent`. */
export function hostTree(parent: string, dmi: Record<string, string>, instanceData?: string): string {
  const root = mkdtempSync(join(parent, "host-"));
  for (const folder of ["sys/class/dmi/id", "etc", "run/cloud-init"])
    mkdirSync(join(root, folder), { recursive: true });
  for (const [name, value] of Object.entries(dmi)) writeFileSync(join(root, "sys/class/dmi/id", name), `${value}\n`);
  writeFileSync(join(root, "etc/machine-id"), "5b1f0c7e9a2d4e6f8a3b1c5d7e9f0a2b\n");
  if (instanceData) writeFileSync(join(root, "run/cloud-init/instance-data.json"), instanceData);
  return root;
}
