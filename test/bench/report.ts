/** One of berth's figures beside its floor or peer from the same run. */
export interface Comparison {
  berth: number;
  other: number;
  unit: string;
  against: string;
}

const rounded = (value: number) => Number(value.toPrecision(3));

export function printComparisons(rows: Record<string, Comparison>): void {
  const table = Object.entries(rows).map(([work, { berth, other, unit, against }]) => [
    work,
    { berth: rounded(berth), against, other: rounded(other), unit, ratio: rounded(berth / other) },
  ]);
  console.table(Object.fromEntries(table));
}

export function printFigures(rows: Record<string, number>): void {
  console.table(Object.fromEntries(Object.entries(rows).map(([name, value]) => [name, rounded(value)])));
}

export const median = (values: number[]): number => values.toSorted((a, b) => a - b)[values.length >> 1] ?? Number.NaN;

export async function secondsFor(work: () => Promise<unknown>): Promise<number> {
  const began = performance.now();
  await work();
  return (performance.now() - began) / 1000;
}

export async function medianSecondsFor(rounds: number, work: () => Promise<unknown>): Promise<number> {
  const times: number[] = [];
  for (let round = 0; round < rounds; round++) times.push(await secondsFor(work));
  return median(times);
}
