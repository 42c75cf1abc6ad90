import { IPPool } from "#api/kinds";
import { type Address, formatAddress, toAddress } from "#ipam/address";
import type { Demand } from "#ipam/demand";
import type { Pool, Reservation } from "#ipam/pool";
import type { Keeper } from "./keeper.js";

export const serverOwner = (pool: Pool): string => `${IPPool.kind}/${pool.key}/serverIP`;

export const reservationOwner = (pool: Pool, { address }: Reservation): string =>
  `${IPPool.kind}/${pool.key}/${formatAddress(address)}`;

/** What a pool itself asks for: its reservations, and a server address if it names none. */
export function poolDemands(pool: Pool, { metadata, spec, status }: IPPool): Demand[] {
  const common = { network: pool.network, pool: pool.key, created: metadata.creationTimestamp ?? "" };
  const demands: Demand[] = [...pool.reservations.values()].map((reservation) => ({
    ...common,
    ...reservation,
    owner: reservationOwner(pool, reservation),
    role: "reservation",
  }));
  if (spec.dhcp !== false && spec.ipv4Config.serverIP === undefined) {
    const bound = status?.serverIP ? toAddress(status.serverIP) : undefined;
    demands.push({ ...common, owner: serverOwner(pool), role: "server", bound });
  }
  return demands;
}

/** The address that a pool's answers come from. Undefined if it has none, or none yet. */
export function serverAddress(pool: Pool, keeper: Keeper): Address | undefined {
  const { serverIP } = pool.spec.ipv4Config;
  if (serverIP !== undefined) return toAddress(serverIP);
  const owner = serverOwner(pool);
  return (keeper.outcomeOf(owner) ?? { address: keeper.demandOf(owner)?.bound }).address;
}
