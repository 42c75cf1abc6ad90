import { DhcpClient, type DhcpClientOptions, type DhcpLease } from "#sandbox/dhcp/client";
import { CLIENT_PROGRAMS, type ClientName } from "#sandbox/dhcp/programs";
import type { Guest } from "#sandbox/network";
import { needs } from "./needs.js";

export const DHCP_CLIENTS = Object.keys(CLIENT_PROGRAMS) as ClientName[];

/** Makes dhclient renew after 2 s and rebind after 8 s, whatever the lease says. The other clients have no such setting. */
export const HURRIED_DHCLIENT = "supersede dhcp-renewal-time 2; supersede dhcp-rebinding-time 8;";

/** Starts a real client on the guest, or skips the test if that client is not installed. */
export function startClient(guest: Guest, name: ClientName = "udhcpc", options?: DhcpClientOptions): DhcpClient {
  needs(CLIENT_PROGRAMS[name].tool);
  return new DhcpClient(guest, name, options);
}

/** One lease from a fresh client, which is then stopped. */
export async function getLease(guest: Guest, name?: ClientName, options?: DhcpClientOptions): Promise<DhcpLease> {
  const client = startClient(guest, name, options);
  try {
    return await client.bound();
  } finally {
    await client.stop();
  }
}
