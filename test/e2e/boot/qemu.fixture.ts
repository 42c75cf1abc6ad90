import { copyFileSync, existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { scratchFolder } from "#sandbox/isolation";
import { cannotRun, needs } from "../../harness/needs.js";

// Debian has these in ovmf, ipxe and ipxe-qemu.
const OVMF = "/usr/share/ovmf/OVMF.fd";
const IPXE_EFI = "/usr/lib/ipxe/ipxe.efi";
const IPXE_ROM = "/usr/lib/ipxe/qemu/efi-e1000.rom";

export function needsQemu() {
  needs("qemu-system-x86_64", "dnsmasq", "busybox");
  const missing = [OVMF, IPXE_EFI, IPXE_ROM].filter((file) => !existsSync(file));
  if (missing.length > 0) cannotRun(`needs ${missing.join(" and ")}`);
}

/** Serves ipxe.efi, and iPXE scripts by TFTP and HTTP. A script that runs asks for /ran/HOSTNAME. */
export async function startFileServer(host, address, scripts) {
  const root = scratchFolder("boot");
  copyFileSync(IPXE_EFI, join(root, "ipxe.efi"));
  for (const name of scripts) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), `#!ipxe\nimgfetch http://${address}/ran/\${hostname} ||\nshell\n`);
  }
  await host.ip(`address add ${address}/24 dev eth0`, "address add fd00::3/64 dev eth0 nodad");
  // iPXE waits 13 s for an IPv6 router unless one advertises itself.
  const flags = "--no-daemon --conf-file=/dev/null --port=0 --enable-tftp --dhcp-range=fd00::,ra-only --leasefile-ro";
  const tftp = host.spawn(["dnsmasq", ...flags.split(" "), `--tftp-root=${root}`]);
  const http = host.spawn(["busybox", "httpd", "-f", "-vv", "-h", root]);
  await tftp.printed("TFTP root");
  await http.until(async () => (await host.run("ss", "-ltn")).includes(":80 "));
  return { tftp, http };
}

// With no ROM on the NIC, the firmware's own network stack boots.
const UEFI = { nic: "virtio-net-pci,romfile=", flags: ["-bios", OVMF, "-device", "virtio-rng-pci"] };
const without = (feature) => ["-fw_cfg", `name=opt/org.tianocore/${feature},string=n`];
const FIRMWARE = {
  bios: { nic: "e1000", flags: [] },
  uefi: UEFI,
  http: { ...UEFI, flags: [...UEFI.flags, ...without("IPv4PXESupport"), ...without("IPv6PXESupport")] },
};

/** An emulated PC with no disk, on the node's bridge. Its console is the process's output. */
export async function powerOn(node, firmware, mac) {
  const { nic, flags } = FIRMWARE[firmware];
  const tap = `tap-${firmware}`;
  await node.ip(`tuntap add ${tap} mode tap`).catch((error) => cannotRun(`needs a tap device: ${error.message}`));
  await node.ip(`link set ${tap} master br0 up`);
  return node.spawn([
    ..."qemu-system-x86_64 -machine q35 -m 256 -nodefaults -nographic -serial stdio -no-reboot".split(" "),
    ...flags,
    "-netdev",
    `tap,id=net,ifname=${tap},script=no,downscript=no`,
    "-device",
    `${nic},netdev=net,mac=${mac},bootindex=0`,
  ]);
}
