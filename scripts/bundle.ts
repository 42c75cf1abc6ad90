import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build, type Metafile, type Plugin } from "esbuild";

export const ROOT = fileURLToPath(new URL("..", import.meta.url));

export const PROGRAMS = {
  berth: "apps/cli/main.ts",
  "berth-agent": "apps/agent/main.ts",
  "berth-controller": "apps/controller/main.ts",
};

/**
 * Only client-node's kubeconfig reader is used. That imports the generated API client and node-fetch, a quarter of the
 * agent's bundle, for `makeApiClient` and `applyToFetchOptions`, which nothing here calls.
 */
const withoutGeneratedClient: Plugin = {
  name: "without-generated-client",
  setup(bundler) {
    const namespace = "unused";
    bundler.onResolve({ filter: /^(\.\/gen\/index\.js|node-fetch)$/ }, ({ path, importer }) =>
      importer.endsWith("@kubernetes/client-node/dist/config.js") ? { path, namespace } : undefined,
    );
    bundler.onLoad({ filter: /./, namespace }, () => ({
      contents: "export let createConfiguration, ServerConfiguration, Headers;",
    }));
  },
};

/** Writes one self-contained `NAME.js` into `outdir` for each entry point. Only koffi is left to be installed. */
export async function bundle(entryPoints: Record<string, string>, outdir = join(ROOT, "dist")): Promise<Metafile> {
  const { metafile } = await build({
    absWorkingDir: ROOT,
    entryPoints,
    outdir,
    bundle: true,
    platform: "node",
    format: "esm",
    target: "node20.19",
    // V8 keeps a program's source in memory. Names stay, for stack traces.
    minifyWhitespace: true,
    minifySyntax: true,
    external: ["koffi"],
    plugins: [withoutGeneratedClient],
    // Its UMD build hides its requires from the bundler.
    alias: { "jsonc-parser": "jsonc-parser/lib/esm/main.js" },
    // The CommonJS libraries in the bundle call require() for Node's own modules.
    banner: {
      js: '#!/usr/bin/env node\nimport { createRequire as requireFrom } from "node:module";const require = requireFrom(import.meta.url);',
    },
    logLevel: "warning",
    metafile: true,
  });
  return metafile;
}
