import { Blocked } from "./blocked.js";

const SUCCESS_FOLDER = "/run/cluster-api";
const SUCCESS_FILE = `${SUCCESS_FOLDER}/bootstrap-success.complete`;

export const quote = (word: string): string =>
  /^[\w@%+:,./-][\w@%+=:,./-]*$/.test(word) && !/^\w+=/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

export const command = (...words: string[]): string => words.map(quote).join(" ");

/** Runs the steps in one shell, so that `cd` and `export` carry over. The first to fail ends it. */
export function script(steps: string[]): string {
  if (steps.some((step) => step.includes("\0"))) throw new Blocked("A command or argument holds a NUL. Remove it.");
  return [
    "set -e",
    `rm -f ${SUCCESS_FILE}`,
    // eval keeps a stray quote or comment inside its own step. A step may have turned -e off.
    'berth_step() { eval "$1"; set -e -- "$?"; return "$1"; }',
    ...steps.map((step) => `berth_step ${quote(step)}`),
    `mkdir -p ${SUCCESS_FOLDER}`,
    `echo success > ${SUCCESS_FILE}`,
    "",
  ].join("\n");
}
