// npm runs this before it packs, and when it installs from a git URL. It is plain JavaScript, as tsx may be missing.
import { execFileSync } from "node:child_process";
import { existsSync, lstatSync, mkdirSync, readdirSync, realpathSync, renameSync, unlinkSync } from "node:fs";
import { basename, join } from "node:path";

const { npm_command, npm_config_global, npm_config_global_prefix, npm_execpath } = process.env;

const npm = (...args) =>
  execFileSync(process.execPath, [npm_execpath, "--global=false", ...args], { stdio: ["ignore", 2, 2] });

/**
 * For `npm install -g GIT_URL`, npm runs `npm install` in a temporary clone and passes -g on by mistake. That sets
 * aside the folder being installed, and leaves in its place a link to the clone, which is about to be deleted.
 */
function undoLinkToClone() {
  const modules = join(npm_config_global_prefix, "lib/node_modules");
  const folder = join(modules, "berth");
  if (!lstatSync(folder, { throwIfNoEntry: false })?.isSymbolicLink() || realpathSync(folder) !== process.cwd()) return;
  unlinkSync(folder);
  const setAside = readdirSync(modules).find((name) => name.startsWith(".berth-"));
  if (setAside) renameSync(join(modules, setAside), folder);
  else mkdirSync(folder);
}

if (npm_config_global === "true" && basename(process.cwd()).startsWith("git-clone")) undoLinkToClone();
if (npm_command !== "ci") {
  if (!existsSync("node_modules/tsx")) npm("ci", "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund");
  npm("run", "--silent", "build");
}
