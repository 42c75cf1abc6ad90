const UNIT_MS: Record<string, number> = { h: 3_600_000, m: 60_000, s: 1000, ms: 1, us: 1e-3, µs: 1e-3, ns: 1e-6 };

/** Reads a Go duration such as 1h30m, which a CRD or its webhook has checked. */
export const durationMs = (text = ""): number =>
  [...text.matchAll(/([\d.]+)([a-zµ]+)/g)].reduce(
    (sum, [, size, unit = ""]) => sum + Number(size) * (UNIT_MS[unit] ?? 0),
    0,
  );
