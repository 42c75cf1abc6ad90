let last = 20_000;

/** A sandbox has its network to itself, so counting below the ephemeral range finds free ports. */
export function nextPort(): number {
  return ++last;
}
