const NONE: ReadonlySet<string> = new Set();

/** Finds objects by any of several terms each. */
export class MultiIndex {
  private readonly byTerm = new Map<string, Set<string>>();
  private readonly byKey = new Map<string, readonly string[]>();

  /** Gives the object these terms in place of its last. Returns the old and the new together. */
  set(key: string, terms: readonly string[]): string[] {
    const before = this.termsOf(key);
    for (const term of before) {
      this.byTerm.get(term)?.delete(key);
      if (this.byTerm.get(term)?.size === 0) this.byTerm.delete(term);
    }
    for (const term of terms) this.byTerm.set(term, (this.byTerm.get(term) ?? new Set<string>()).add(key));
    if (terms.length > 0) this.byKey.set(key, terms);
    else this.byKey.delete(key);
    return [...new Set([...before, ...terms])];
  }

  termsOf(key: string): readonly string[] {
    return this.byKey.get(key) ?? [];
  }

  having(term: string): ReadonlySet<string> {
    return this.byTerm.get(term) ?? NONE;
  }

  withAny(terms: readonly string[]): string[] {
    return [...new Set(terms.flatMap((term) => [...this.having(term)]))];
  }
}
