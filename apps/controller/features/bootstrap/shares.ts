/** Limits how many of a queue's workers one group may hold, so that a group whose work hangs delays no other. */
export class Shares {
  private readonly groups = new Map<string, { running: number; refused: Set<string> }>();

  constructor(
    private readonly most: number,
    private readonly wake: (key: string) => void,
  ) {}

  /** Does the work, or gives `busy` and wakes the key when a place comes free. */
  async run<T>(name: string, key: string, busy: T, work: () => Promise<T>): Promise<T> {
    const group = this.groups.get(name) ?? { running: 0, refused: new Set() };
    this.groups.set(name, group);
    if (group.running >= this.most) {
      group.refused.add(key);
      return busy;
    }
    group.refused.delete(key);
    group.running++;
    try {
      return await work();
    } finally {
      group.running--;
      const [next] = group.refused;
      if (next !== undefined) {
        group.refused.delete(next);
        this.wake(next);
      } else if (group.running === 0) this.groups.delete(name);
    }
  }
}
