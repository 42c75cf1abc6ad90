import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Metafile } from "esbuild";
import { ROOT } from "./bundle.js";

function notice(folder: string): string {
  const read = (name: string) => readFileSync(join(ROOT, folder, name), "utf8").trim();
  const { name, version, license, author } = JSON.parse(read("package.json")) as {
    name: string;
    version: string;
    license?: string;
    author?: string | { name: string };
  };
  const texts = readdirSync(join(ROOT, folder))
    .filter((file) => /^(licen[cs]e|copying|notice)/i.test(file))
    .map(read);
  if (!license && texts.length === 0) throw new Error(`${name} is bundled, but states no licence`);
  const by = typeof author === "object" ? author.name : author;
  const body = texts.join("\n\n") || `Its package has no licence file.${by ? ` Its author is ${by}.` : ""}`;
  return `${name} ${version}${license ? ` (${license})` : ""}\n\n${body}\n`;
}

/** The licence of every package that has code in the bundles. */
export function notices({ outputs }: Metafile): string {
  const folders = Object.values(outputs)
    .flatMap(({ inputs }) => Object.keys(inputs))
    .flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []);
  const all = new Set([...new Set(folders)].map(notice).sort());
  return ["berth's programs contain code from these packages.\n", ...all].join(`\n${"=".repeat(80)}\n`);
}
