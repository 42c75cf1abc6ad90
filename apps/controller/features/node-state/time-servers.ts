import { lookup } from "node:dns/promises";
import { isIPv4 } from "node:net";

const MAX_ADDRESSES_PER_NAME = 4;
const RETRY_MS = 30_000;
const REFRESH_MS = 3_600_000;

interface Answer {
  addresses: string[];
  failed: boolean;
  dueAt: number;
}

const lookUpAll = async (name: string) => (await lookup(name, { family: 4, all: true })).map(({ address }) => address);

/** Resolves NTP names in the background, so that a slow or dead resolver holds up nothing. */
export class TimeServers {
  private readonly answers = new Map<string, Answer>();

  constructor(
    private readonly onAnswer: () => void,
    private readonly resolve = lookUpAll,
  ) {}

  /** The addresses to serve for a pool's list, given those that are being served. */
  addressesFor(
    names: string[],
    served: string[] = [],
  ): { addresses: string[]; unresolved: string[]; recheckMs?: number } {
    const answers = names.map((name) => ({
      name,
      ...(isIPv4(name) ? { addresses: [name], failed: false, dueAt: Infinity } : this.answerFor(name)),
    }));
    const fresh = answers.flatMap(({ addresses }) => addresses);
    const awaited = answers.some(({ failed, addresses }) => !failed && addresses.length === 0);
    const dueAt = Math.min(...answers.map((answer) => answer.dueAt));
    return {
      // After a restart, what is being served is better than nothing until the resolver has spoken.
      addresses: [...new Set(awaited && served.length > 0 ? served : fresh)],
      unresolved: answers.filter(({ failed, addresses }) => failed && addresses.length === 0).map(({ name }) => name),
      recheckMs: dueAt === Infinity ? undefined : Math.max(dueAt - Date.now(), 1000),
    };
  }

  private answerFor(name: string): Answer {
    const answer = this.answers.get(name) ?? { addresses: [], failed: false, dueAt: 0 };
    this.answers.set(name, answer);
    if (Date.now() >= answer.dueAt) void this.refresh(name, answer);
    return answer;
  }

  private async refresh(name: string, answer: Answer): Promise<void> {
    answer.dueAt = Date.now() + RETRY_MS;
    const found = await this.resolve(name).catch((): string[] => []);
    answer.failed = found.length === 0;
    if (!answer.failed) {
      answer.dueAt = Date.now() + REFRESH_MS;
      // A round-robin name answers differently each time, and each change is a write for every node.
      if (!answer.addresses.some((address) => found.includes(address)))
        answer.addresses = found.sort().slice(0, MAX_ADDRESSES_PER_NAME);
    }
    this.onAnswer();
  }
}
