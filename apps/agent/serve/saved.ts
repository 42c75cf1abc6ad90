// What serving keeps in the state folder: pools.json, and one file in blocks/ for each IPBlock.
import type { ServedPool } from "#api/kinds";
import { shorten } from "#api/names";
import type { StateFolder } from "../state-folder.js";
import { type Block, type BlockSpec, toBlock, toSpec } from "./block.js";

const POOLS = "pools.json";
const BLOCKS = "blocks";
const MAX_STEM = 200;

const fileOf = (key: string) => `${BLOCKS}/${shorten(key.replace("/", "."), MAX_STEM)}.json`;

/** A type that ends in `?` may be absent. */
function expectFields(value: unknown, types: Record<string, string>): void {
  for (const [field, type] of Object.entries(types)) {
    const found = (value as Record<string, unknown> | null | undefined)?.[field];
    if (found === undefined && type.endsWith("?")) continue;
    if (found === null || typeof found !== type.replace("?", "")) throw new Error(`${field} is missing or malformed`);
  }
}

export function loadPools(folder: StateFolder): ServedPool[] | undefined {
  return folder.load(POOLS, (data) => {
    if (!Array.isArray(data)) throw new Error("it holds no list of pools");
    for (const pool of data) {
      expectFields(pool, { name: "string", network: "string", interface: "string", vlan: "number?", role: "string" });
      expectFields(pool, { cidr: "string", serverIP: "string", leaseTime: "number", boot: "object?" });
    }
    return data as ServedPool[];
  });
}

export function loadBlocks(folder: StateFolder): Block[] {
  const parse = (name: string, data: unknown) => {
    expectFields(data, { network: "string", cidr: "string", revision: "string", entries: "object" });
    const saved = data as BlockSpec & { revision: string };
    for (const entry of Object.values(saved.entries)) {
      expectFields(entry, { mac: "string", since: "string", hostname: "string?", boot: "object?" });
    }
    const block = toBlock(saved, saved.revision);
    if (fileOf(block.key) !== name) throw new Error(`its content belongs in ${fileOf(block.key)}`);
    return block;
  };
  return folder.list(BLOCKS).flatMap((name) => folder.load(name, (data) => parse(name, data)) ?? []);
}

export const savePools = (folder: StateFolder, pools: ServedPool[]): void => folder.save(POOLS, () => pools);

export const saveBlock = (folder: StateFolder, block: Block): void =>
  folder.save(fileOf(block.key), () => ({ ...toSpec(block), revision: block.revision }));

export const removeBlock = (folder: StateFolder, key: string): void => folder.remove(fileOf(key));
