import { build } from "esbuild";

await build({
  entryPoints: {
    berth: "apps/cli/main.ts",
    "berth-agent": "apps/agent/main.ts",
    "berth-controller": "apps/controller/main.ts",
  },
  outdir: "dist",
  bundle: true,
  platform: "node",
  format: "esm",
  target: "node20.19",
  // V8 keeps a program's source in memory. Names stay, for stack traces.
  minifyWhitespace: true,
  minifySyntax: true,
  external: ["koffi"],
  // The CommonJS libraries in the bundle call require() for Node's own modules.
  banner: {
    js: '#!/usr/bin/env node\nimport { createRequire as requireFrom } from "node:module";const require = requireFrom(import.meta.url);',
  },
  logLevel: "warning",
});
