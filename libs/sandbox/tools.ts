import { accessSync, constants } from "node:fs";
import { delimiter, join } from "node:path";

/** An ordinary user's PATH often lacks the folders that hold `ip` and the DHCP clients. */
export function searchPath(): string {
  return [process.env.PATH, "/usr/sbin", "/sbin"].filter(Boolean).join(delimiter);
}

export function findTool(name: string, path = searchPath()): string | undefined {
  return path
    .split(delimiter)
    .filter(Boolean)
    .map((folder) => join(folder, name))
    .find(isExecutable);
}

function isExecutable(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}
