import { IPBlock } from "#api/kinds";
import { NETWORK_LABEL, networkLabel } from "#api/names";
import { Informer, type InformerHealth } from "#kube/informer";
import { type Kind, type KubeObject, keyOf } from "#kube/object";
import type { Daemon } from "#runtime/daemon";
import type { StateFolder } from "../state-folder.js";
import { type Block, toBlock } from "./block.js";
import { loadBlocks, removeBlock, saveBlock } from "./saved.js";
import { Table } from "./table.js";

/** A full block is some 50 KiB of JSON, and a page is held whole while it is parsed. */
const BLOCKS_PER_PAGE = 16;

/** An IPBlock arrives with its `spec`. The informer keeps only the `block` that the table has too. */
type Watched = KubeObject & Partial<Pick<IPBlock, "spec">> & { block?: Block | undefined };

interface Watch {
  selector: string;
  informer: Informer<Watched>;
  stop: AbortController;
}

/** Keeps the table, and its copy on disk, in step with the IPBlocks of this node's networks. */
export class LedgerWatch {
  readonly table = new Table();
  /** Empty for no networks, and undefined until they are known. */
  private wanted: string | undefined;
  private watch: Watch | undefined;

  constructor(
    private readonly daemon: Daemon,
    private readonly folder: StateFolder,
    private readonly onHealth: () => void,
  ) {
    for (const block of loadBlocks(folder)) this.table.put(block);
  }

  get health(): InformerHealth {
    if (this.wanted === "") return { state: "watching" };
    const health = this.watch?.informer.health ?? { state: "starting" };
    return health.state === "watching" && this.watch?.selector !== this.wanted ? { state: "starting" } : health;
  }

  /** The table keeps what it has until the new networks have been listed. */
  follow(networks: string[]): void {
    const labels = [...new Set(networks)].map(networkLabel).sort();
    this.wanted = labels.length > 0 ? `${NETWORK_LABEL} in (${labels.join()})` : "";
    // A list under way is finished first, or a run of new pools could keep every list from finishing.
    if (this.watch?.informer.health.state !== "starting" || this.wanted === "") this.restart();
  }

  stop(): void {
    this.watch?.stop.abort();
    this.watch = undefined;
  }

  private restart(): void {
    const selector = this.wanted;
    if (selector === this.watch?.selector) return;
    this.stop();
    if (!selector) return this.prune(() => false);

    const { client, log } = this.daemon;
    const stop = new AbortController();
    const kind: Kind<Watched> = { ...IPBlock, pageSize: BLOCKS_PER_PAGE, trim: (object) => this.compact(object) };
    const onHealth = () => {
      if (stop.signal.aborted) return;
      this.restart();
      this.onHealth();
    };
    const informer = new Informer(client, kind, { log, labelSelector: selector, onHealth });
    informer.onChange((key, now) => this.update(key, now?.block), stop.signal);
    void informer.synced.then(() => stop.signal.aborted || this.prune((key) => informer.get(key) !== undefined));
    void informer.run(stop.signal);
    this.watch = { selector, informer, stop };
  }

  private compact({ metadata: { name, namespace, uid, resourceVersion }, spec }: Watched): Watched {
    const metadata = { name, namespace, uid, resourceVersion };
    const key = keyOf(metadata);
    const revision = `${uid}/${resourceVersion}`;
    const known = this.table.blocks.get(key);
    const block = known?.revision === revision ? known : spec && toBlock(spec, revision);
    // Anyone who can write an IPBlock in some namespace could otherwise speak for another namespace's network.
    return { metadata, block: block?.key === key ? block : undefined };
  }

  private update(key: string, block: Block | undefined): void {
    if (block === this.table.blocks.get(key)) return;
    if (block) {
      this.table.put(block);
      saveBlock(this.folder, block);
    } else {
      this.table.remove(key);
      removeBlock(this.folder, key);
    }
  }

  private prune(keep: (key: string) => boolean): void {
    for (const key of this.table.blocks.keys()) if (!keep(key)) this.update(key, undefined);
  }
}
