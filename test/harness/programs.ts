import { symlinkSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { scratchFolder } from "#sandbox/isolation";
import { bundle, PROGRAMS, ROOT } from "../../scripts/bundle.js";

const bundles = new Map<string, Promise<string>>();
let folder: string | undefined;

/**
 * Bundles a program from today's source, once for each test file, and gives the bundle's path. Takes the name of one of
 * berth's programs, or the path of any entry point, absolute or from the repository's root.
 */
export function program(nameOrPath: keyof typeof PROGRAMS | (string & {})): Promise<string> {
  const path = bundles.get(nameOrPath) ?? build(nameOrPath);
  bundles.set(nameOrPath, path);
  return path;
}

async function build(nameOrPath: string): Promise<string> {
  folder ??= packageFolder();
  const entry = (PROGRAMS as Record<string, string>)[nameOrPath];
  const name = entry ? nameOrPath : `${basename(nameOrPath, ".ts")}-${bundles.size}`;
  await bundle({ [name]: entry ?? nameOrPath }, join(folder, "dist"));
  return join(folder, "dist", `${name}.js`);
}

/** Laid out like the installed package. */
function packageFolder(): string {
  const root = scratchFolder("package");
  writeFileSync(join(root, "package.json"), JSON.stringify({ type: "module" }));
  for (const shared of ["node_modules", "deploy"]) symlinkSync(join(ROOT, shared), join(root, shared));
  return root;
}
