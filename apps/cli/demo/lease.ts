import { OPTION } from "#dhcp/protocol";
import { DhcpClient } from "#sandbox/dhcp/client";
import { eventually } from "#sandbox/eventually";
import type { Guest } from "#sandbox/network";
import { run } from "#sandbox/process";
import { Wire } from "#sandbox/wire";

export interface Lease {
  address: string;
  details: Record<"mask" | "router" | "dns" | "hostname" | "server" | "seconds", string | number | undefined>;
}

export interface Client {
  name: string;
  lease(guest: Guest): Promise<Lease>;
}

const udhcpc: Client = {
  name: "BusyBox's udhcpc",
  async lease(guest) {
    const client = new DhcpClient(guest, "udhcpc");
    const { address, serverIP, leaseTime, options } = await client.bound();
    await client.stop();
    const { subnet, router, dns, hostname } = options;
    return { address, details: { mask: subnet, router, dns, hostname, server: serverIP, seconds: leaseTime } };
  },
};

const builtIn: Client = {
  name: "a built-in DHCP client (BusyBox's udhcpc is not installed)",
  async lease(guest) {
    const wire = Wire.open(guest);
    const { address, serverId, options } = await eventually(() => wire.lease(guest.mac, { timeoutMs: 2000 }));
    wire.close();
    const [mask, router, dns] = [OPTION.subnetMask, OPTION.router, OPTION.dns].map((code) =>
      options.get(code)?.join("."),
    );
    const hostname = options.get(OPTION.hostname)?.toString();
    const seconds = options.get(OPTION.leaseTime)?.readUInt32BE();
    return { address, details: { mask, router, dns, hostname, server: serverId, seconds } };
  },
};

/** A client that berth did not write is the better witness. */
export async function chooseClient(): Promise<Client> {
  const applets = await run(["busybox", "--list"]).catch(() => "");
  return applets.split("\n").includes("udhcpc") ? udhcpc : builtIn;
}
