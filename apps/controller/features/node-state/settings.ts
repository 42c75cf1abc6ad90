import type { ServedPool } from "#api/kinds";
import { encodeOption } from "#dhcp/custom-options";
import { type Address, formatAddress } from "#ipam/address";
import type { Pool, Problem } from "#ipam/pool";
import { parseCIDR } from "#ipam/ranges";
import type { Segment } from "#multus/attachment";

/** What every node that serves a pool is told alike. */
export type Settings = Omit<ServedPool, "role">;

/** A pool with its defaults applied. An option that cannot be encoded is left out, and named. */
export function settingsOf(
  pool: Pool,
  segment: Segment,
  server: Address,
  ntp: string[],
): { settings: Settings; warnings: Problem[] } {
  const { router, dns, domainName, domainSearch, mtu, routes, boot, options = [] } = pool.spec.ipv4Config;
  const warnings: Problem[] = [];
  const encoded: NonNullable<Settings["options"]> = [];
  for (const [i, option] of options.entries()) {
    const result = encodeOption(option, { boot: boot !== undefined });
    const fault =
      "error" in result
        ? result.error
        : encoded.some(({ code }) => code === result.code) && `option ${result.code} is set twice`;
    if (fault)
      warnings.push({
        reason: "InvalidOption",
        message: `spec.ipv4Config.options[${i}] is not sent: ${fault.replace(/\.$/, "")}.`,
      });
    else if ("code" in result) encoded.push(result);
  }
  return {
    warnings,
    settings: {
      name: pool.key,
      network: pool.network,
      ...segment,
      cidr: pool.subnet.cidr,
      serverIP: formatAddress(server),
      router,
      dns,
      domainName,
      domainSearch,
      ntp: ntp.length > 0 ? ntp : undefined,
      leaseTime: pool.leaseTime,
      mtu,
      routes: routes?.map(({ to, via }) => ({ to: parseCIDR(to).cidr, via })),
      boot,
      options: encoded.length > 0 ? encoded : undefined,
    },
  };
}
