// npm runs this before it packs, and when it installs from a git URL. It is plain JavaScript, as tsx may be missing.
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";

const npm = (...args) =>
  execFileSync(process.execPath, [process.env.npm_execpath, "--global=false", ...args], { stdio: ["ignore", 2, 2] });

if (process.env.npm_command !== "ci") {
  // For `npm install -g`, npm leaves the build tools out of its clone.
  if (!existsSync("node_modules/tsx")) npm("ci", "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund");
  npm("run", "--silent", "build");
}
