import { join } from "node:path";
import type { Host } from "#sandbox/host";
import { scratchFolder } from "#sandbox/isolation";
import type { Report } from "../../../apps/agent/dry-run/report.js";
import { program } from "../../harness/programs.js";

/** `prefix` is a command to run it under. It finds no kubeconfig but one in `flags`. */
export async function startDryRun(node: Host, flags: string[], prefix: string[] = []) {
  const command = [process.execPath, await program("berth-agent"), "--dry-run", `--node-name=${node.name}`, ...flags];
  const env = { HOME: scratchFolder("home"), KUBECONFIG: "", KUBERNETES_SERVICE_HOST: "" };
  return node.spawn([...prefix, ...command], { env });
}

/** `reasons` leaves out the notes. */
export async function dryRun(node: Host, flags: string[], prefix?: string[]) {
  const run = await startDryRun(node, ["--output=json", ...flags], prefix);
  const { code } = await run.exited;
  if (run.output !== run.stdout) throw new Error(`the dry run wrote to its standard error:\n${run.output}`);
  const report = JSON.parse(run.stdout) as Report;
  const reasons = report.findings.filter(({ severity }) => severity !== "Note").map(({ reason }) => reason);
  const message = (wanted: string) => report.findings.find(({ reason }) => reason === wanted)?.message;
  return { code, report, reasons, message };
}

/** Every interface, with its MAC, MTU, master and IPv4 addresses. */
export async function interfacesOf(node: Host) {
  const links = JSON.parse(await node.run("ip", "-json", "address")) as Record<string, unknown>[];
  const settings = links.map(({ ifname, address, mtu, master }) => ({ ifname, address, mtu, master }));
  return { settings, addresses: await node.run("ip", "-4", "-oneline", "address") };
}

export async function startDnsmasq(host: Host, ...flags: string[]) {
  await host.ip("address add 192.168.7.1/24 dev eth0");
  const leases = join(scratchFolder("dnsmasq"), "leases");
  const server = host.spawn([
    ..."dnsmasq --no-daemon --conf-file=/dev/null --port=0 --interface=eth0".split(" "),
    "--dhcp-range=192.168.7.50,192.168.7.60",
    `--dhcp-leasefile=${leases}`,
    ...flags,
  ]);
  await server.printed("IP range");
  return server;
}
