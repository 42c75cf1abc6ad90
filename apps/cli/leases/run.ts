import { VirtualMachineNetworkConfig as Claim, IPBlock, IPPool } from "#api/kinds";
import { formatAddress } from "#ipam/address";
import type { Line } from "#ipam/book";
import { isPoolOwned, parseOwner } from "#ipam/demand";
import { isHeld, isReusable } from "#ipam/entry";
import { missingBlocks, poolAt } from "#ipam/network";
import type { Range } from "#ipam/ranges";
import { claimedNics } from "#ledger/claim-demands";
import type { Invocation } from "../commands.js";
import { type Colour, note, paint, printData, printTable, warn } from "../output.js";
import { PROGRAM } from "../program.js";
import { FORBIDDEN, guarded, listAll, type Network, networksOf, readPool } from "../read.js";
import { counted, duration, noneFound } from "../words.js";

const EVERY_ADDRESS = { first: 0, last: 2 ** 32 - 1 };

const COLOURS = {
  Held: "green",
  Reserved: "blue",
  Server: "cyan",
  Paused: "yellow",
  Released: "dim",
  PoolGone: "red",
} satisfies Record<string, Colour>;

interface Lease {
  address: string;
  mac?: string;
  hostname?: string;
  network: string;
  pool?: string;
  holder: ReturnType<typeof parseOwner>;
  state: keyof typeof COLOURS;
  since?: string;
  reusableAt?: string;
}

export async function run(invocation: Invocation): Promise<void> {
  const { flags, scope, args } = invocation;
  const [pool] = args;
  const items = await (pool === undefined ? inScope(invocation) : ofPool(invocation, pool));
  if (flags.output) return printData(flags.output, { items });
  if (items.length === 0) return note(pool === undefined ? noneFound("leases", scope) : `No leases in pool ${pool}.`);

  const now = Date.now();
  const from = scope === undefined || pool !== undefined ? 0 : 1;
  printTable(
    ["NAMESPACE", "HOLDER", "ADDRESS", "MAC", "NETWORK", "STATE", "AGE"].slice(from),
    items.map(({ holder, hostname, address, mac, network, state, since, reusableAt }) =>
      [
        holder.namespace,
        holder.kind === Claim.kind ? holder.name : (hostname ?? `${holder.kind.toLowerCase()}/${holder.name}`),
        address,
        mac ?? "-",
        network,
        paint(COLOURS[state], reusableAt ? `${state}(${duration(Date.parse(reusableAt) - now)})` : state),
        since ? duration(now - Date.parse(since)) : "-",
      ].slice(from),
    ),
  );
}

async function ofPool(invocation: Invocation, text: string): Promise<Lease[]> {
  const { network, pool } = await readPool(invocation, text);
  return fromLedger(network, pool.subnet);
}

/** Blocks hold 256 leases each, so claims are read only for a user who may not read the ledger. */
async function inScope({ client, scope }: Invocation): Promise<Lease[]> {
  const ledger = await guarded(Promise.all([listAll(client, IPPool), listAll(client, IPBlock)]));
  if (ledger === FORBIDDEN) return fromClaims(await listAll(client, Claim, { namespace: scope }));
  return [...(await networksOf(client, ...ledger)).values()]
    .sort((a, b) => a.name.localeCompare(b.name))
    .flatMap((network) => fromLedger(network, EVERY_ADDRESS))
    .filter(({ holder }) => scope === undefined || holder.namespace === scope);
}

function fromLedger(network: Network, range: Range): Lease[] {
  const { book } = network.replica;
  for (const pool of network.pools) {
    const missing = missingBlocks(pool, book).length;
    if (missing > 0)
      warn(`Pool ${pool.key} lacks ${counted(missing, "block")}, so leases are left out. See \`${PROGRAM} repair\`.`);
  }
  const now = Date.now();
  return [...book.lines(range)]
    .filter(({ entry }) => !isReusable(entry, now))
    .sort((a, b) => a.address - b.address)
    .map((line) => {
      const { owner, mac, hostname, pool, since, reusableAt } = line.entry;
      const state = stateOf(line, network);
      const address = formatAddress(line.address);
      return {
        address,
        mac,
        hostname,
        network: network.name,
        pool,
        holder: parseOwner(owner),
        state,
        since,
        reusableAt,
      };
    });
}

function stateOf({ address, entry }: Line, { pools }: Network): Lease["state"] {
  const pool = poolAt(pools, address);
  if (!isHeld(entry)) return "Released";
  if (!pool) return "PoolGone";
  if (entry.paused || pool.spec.paused) return "Paused";
  if (!isPoolOwned(entry.owner)) return "Held";
  return pool.reservations.has(address) ? "Reserved" : "Server";
}

function fromClaims(claims: Claim[]): Lease[] {
  return claims
    .flatMap(claimedNics)
    .flatMap(({ demand }) => (demand?.bound === undefined ? [] : { ...demand, bound: demand.bound }))
    .sort((a, b) => a.network.localeCompare(b.network) || a.bound - b.bound)
    .map(({ bound, mac, hostname, network, owner, paused }) => ({
      address: formatAddress(bound),
      mac,
      hostname,
      network,
      holder: parseOwner(owner),
      state: paused ? "Paused" : "Held",
    }));
}
