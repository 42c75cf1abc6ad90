/** Whether two values are the same JSON: the order of keys and undefined fields do not count. */
export function sameJson(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (typeof a !== "object" || typeof b !== "object" || !a || !b) return false;
  if (Array.isArray(a) !== Array.isArray(b)) return false;
  const left = a as Record<string, unknown>;
  const right = b as Record<string, unknown>;
  for (const key in left) if (!sameJson(left[key], right[key])) return false;
  for (const key in right) if (left[key] === undefined && right[key] !== undefined) return false;
  return true;
}

/** Whether `stored` has all that `wanted` sets. The API server adds defaults, and drops what is empty. */
export function containsJson(stored: unknown, wanted: unknown): boolean {
  if (typeof wanted !== "object" || !wanted)
    return wanted === undefined || stored === wanted || (stored === undefined && !wanted);
  if (Array.isArray(wanted) && wanted.length !== ((stored as unknown[] | undefined)?.length ?? 0)) return false;
  const fields = (stored ?? {}) as Record<string, unknown>;
  return Object.entries(wanted).every(([key, value]) => containsJson(fields[key], value));
}

const isMap = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** The JSON merge patch that turns `stored` into `wanted`. */
export function mergePatch(stored: unknown, wanted: unknown): unknown {
  if (!isMap(stored) || !isMap(wanted)) return wanted ?? null;
  const changed = Object.keys({ ...stored, ...wanted }).filter((key) => !sameJson(stored[key], wanted[key]));
  return Object.fromEntries(changed.map((key) => [key, mergePatch(stored[key], wanted[key])]));
}
