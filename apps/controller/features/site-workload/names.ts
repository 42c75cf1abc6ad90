import { digest } from "#api/names";

/** On a child and its pods. As an annotation on a child, it has the name in full. */
export const WORKLOAD_KEY = "berth.dev/workload";

/** A StatefulSet's name must leave room in a label for its revision's hash. */
const MAX_NAME = 52;

/**
 * What all of a site's children are called. No two pairs share a name: in the plain form the first `--` ends the
 * workload's name, and the hashed form has no `--`.
 */
export function childName(workload: string, site: string): string {
  const plain = `${workload}--${site}`;
  // A Service's name begins with a letter, and clients read xn-- as Punycode.
  if (plain.length <= MAX_NAME && /^(?!xn$)[a-z](-?[a-z0-9])*$/.test(workload)) return plain;
  const hash = digest(`${workload}/${site}`);
  const hint = `${workload.slice(0, 24)}-${site}`.replace(/^(?=\d)/, "w").slice(0, MAX_NAME - hash.length - 1);
  return `${hint}-${hash}`.replace(/[-.]+/g, "-");
}

/** No name has an underscore, so a shortened one is no other workload's. */
export const workloadLabel = (name: string): string =>
  name.length <= 63 ? name : `${name.slice(0, 50)}_${digest(name)}`;
