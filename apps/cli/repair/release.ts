import { IPPool } from "#api/kinds";
import { formatAddress } from "#ipam/address";
import { Book, type Line } from "#ipam/book";
import { describeOwner } from "#ipam/demand";
import { isHeld, released } from "#ipam/entry";
import { poolAt } from "#ipam/network";
import { parseKey } from "#kube/object";
import type { Invocation } from "../commands.js";
import { Failure } from "../failure.js";
import { print, printData, printLines } from "../output.js";
import type { Network } from "../read.js";
import { counted } from "../words.js";

const MAX_TRIES = 10;

/** The held entries that no pool of the network covers. */
export const orphansOf = ({ pools, replica }: Network): Line[] =>
  [...replica.book.lines({ first: 0, last: Infinity })].filter(
    ({ address, entry }) => isHeld(entry) && !poolAt(pools, address),
  );

export async function release(
  { client, flags }: Invocation<{ dryRun?: boolean }>,
  pool: string,
  networks: Network[],
): Promise<void> {
  if (await client.get(IPPool, parseKey(pool)))
    throw new Failure(`pool ${pool} still exists`, "--release is for a pool that is gone for good. Delete it first.");
  const linesIn = (network: Network) => orphansOf(network).filter(({ entry }) => entry.pool === pool);
  const affected = networks.filter((network) => linesIn(network).length > 0);
  const heirless = affected.find(({ pools }) => pools.every(({ invalid }) => invalid));
  if (heirless) {
    const remedy = `Create a pool with networkName ${heirless.name} first. Until then they keep their addresses.`;
    throw new Failure(`the claims of ${pool} have no other pool to move to`, remedy);
  }

  const items = affected
    .flatMap(linesIn)
    .map(({ address, entry }) => ({ address: formatAddress(address), holder: describeOwner(entry.owner) }));
  if (!flags.dryRun) for (const network of affected) await write(network, linesIn);
  if (flags.output) return printData(flags.output, { pool, dryRun: flags.dryRun ?? false, released: items });
  if (items.length === 0) return print(`Nothing holds an address of ${pool}.`);
  printLines([
    ...items.map(({ address, holder }) => [`${address.padEnd(16)}${holder}`]),
    [`${flags.dryRun ? "Would release" : "Released"} ${counted(items.length, "address", "addresses")} of ${pool}.`],
    ["The controller gives each holder an address from another pool of its network."],
  ]);
}

async function write(network: Network, linesIn: (network: Network) => Line[]): Promise<void> {
  const { replica, pools } = network;
  for (let tries = 1; ; tries++) {
    const draft = new Book(replica.book);
    // An entry outside the pool that it names is what the allocator renumbers. Otherwise its status would bring it back.
    const pool = pools[0]?.key ?? "";
    for (const { address, entry } of linesIn(network))
      draft.set(address, released({ ...entry, pool }, "deleted", Date.now()));
    const failures = await replica.commit(draft);
    if (!failures[0]) return;
    if (tries === MAX_TRIES || failures.some(({ stale }) => !stale))
      throw (failures.find(({ stale }) => !stale) ?? failures[0]).error;
    await replica.catchUp();
  }
}
