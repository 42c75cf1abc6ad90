import { writeFileSync } from "node:fs";
import { join } from "node:path";

/** How to drive one real DHCP client, without its stock hooks, which would rewrite /etc/resolv.conf. */
export interface ClientProgram {
  /** The executable that must be installed. */
  tool: string;
  /** The shell variable in which the hook finds the event. */
  reason: string;
  /** The prefix of the hook's variables that hold options. */
  prefix: string;
  /** The client's names for what every lease has. */
  names: { address: string; serverIP: string; leaseTime: string };
  /** What the hook must do to put the address on eth0. */
  configure: string;
  renewSignal?: NodeJS.Signals;
  command(setup: ClientSetup): string[];
}

interface ClientSetup {
  folder: string;
  hook: string;
  args: readonly string[];
  config: string;
}

const ISC_NAMES = { address: "ip_address", serverIP: "dhcp_server_identifier", leaseTime: "dhcp_lease_time" };

function writeConfig(folder: string, lines: string[]): string {
  const path = join(folder, "client.conf");
  writeFileSync(path, `${lines.join("\n")}\n`);
  return path;
}

const udhcpc: ClientProgram = {
  tool: "busybox",
  reason: "$1",
  prefix: "",
  names: { address: "ip", serverIP: "serverid", leaseTime: "lease" },
  configure: `case $1 in
    bound|renew) ip address replace "$ip/$mask" dev eth0 ;;
    deconfig) ip -4 address flush dev eth0 ;;
  esac`,
  renewSignal: "SIGUSR1",
  command: ({ hook, args }) => [
    ..."busybox udhcpc -f -i eth0 -t 0 -T 2 -O search -O mtu -O staticroutes".split(" "),
    "-s",
    hook,
    ...args,
  ],
};

const dhclient: ClientProgram = {
  tool: "dhclient",
  reason: "$reason",
  prefix: "new_",
  names: ISC_NAMES,
  configure: `case $reason in
    BOUND|RENEW|REBIND|REBOOT) ip address replace "$new_ip_address/$new_subnet_mask" dev eth0 ;;
    EXPIRE) ip -4 address flush dev eth0 ;;
  esac`,
  command({ folder, hook, args, config }) {
    const file = writeConfig(folder, [
      "option classless-static-routes code 121 = array of unsigned integer 8;",
      "also request domain-search, interface-mtu, ntp-servers, classless-static-routes;",
      "initial-interval 2;",
      "backoff-cutoff 3;",
      config,
    ]);
    return [
      "dhclient",
      "-4",
      "-d",
      "--no-pid",
      "-cf",
      file,
      "-sf",
      hook,
      "-lf",
      join(folder, "leases"),
      ...args,
      "eth0",
    ];
  },
};

// dhcpcd keeps state at fixed paths, and separates privileges if its user exists, which a user namespace forbids.
const DHCPCD_MOUNTS = `set -e
echo root:x:0:0::/:/bin/sh > "$0/passwd"
echo passwd: files > "$0/nsswitch.conf"
mount --bind "$0/passwd" /etc/passwd
mount --bind "$0/nsswitch.conf" /etc/nsswitch.conf
mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs /var/lib
exec "$@"`;

const dhcpcd: ClientProgram = {
  tool: "dhcpcd",
  reason: "$reason",
  prefix: "new_",
  names: ISC_NAMES,
  configure: "",
  renewSignal: "SIGUSR1",
  command({ folder, hook, args, config }) {
    const file = writeConfig(folder, [
      "option domain_name_servers, domain_name, domain_search, host_name",
      "option classless_static_routes, interface_mtu, ntp_servers",
      ..."ipv4only noarp noipv4ll nodelay nodev".split(" "),
      config,
    ]);
    return [
      "unshare",
      "--mount",
      "sh",
      "-c",
      DHCPCD_MOUNTS,
      folder,
      "dhcpcd",
      "-B",
      "-t0",
      "-f",
      file,
      "-c",
      hook,
      ...args,
      "eth0",
    ];
  },
};

export const CLIENT_PROGRAMS = { udhcpc, dhclient, dhcpcd };
export type ClientName = keyof typeof CLIENT_PROGRAMS;
