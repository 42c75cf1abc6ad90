import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { VirtualMachineNetworkConfig as Claim, IPBlock, IPPool } from "#api/kinds";
import { BOOT, firmware, IPXE } from "#dhcp/boot.fixture";
import { eventually } from "#sandbox/eventually";
import { useCluster } from "../../harness/cluster.js";
import { addressOf, claim, mac } from "../../harness/objects.js";
import { startLab } from "../dhcp/lab.fixture.js";
import { needsQemu, powerOn, startFileServer } from "./qemu.fixture.js";

// The tests run in order, on one pool.
const cluster = await useCluster();
const { agent, node, wire } = await startLab(cluster);

const configure = (ipv4Config) => cluster.patch(IPPool, "lab", { spec: { ipv4Config } });

function addMachine(name, macAddress, boot) {
  const machine = claim(name, macAddress);
  return cluster.apply({ ...machine, spec: { ...machine.spec, boot } });
}

/** Waits until a DISCOVER with these options is offered this file. */
const gets = (chaddr, options, file) =>
  eventually(async () => {
    const offer = await wire.ask({ type: "DISCOVER", mac: chaddr, broadcast: true, options }, { timeoutMs: 500 });
    expect(offer.file || String(offer.options.get(67) ?? "")).toBe(file);
    return offer;
  });

test("a pool sends a boot file only once it has boot, and only to firmware", async () => {
  expect((await gets(mac(1), firmware(0), "")).nextServer).toBe("0.0.0.0");
  await configure({ boot: BOOT });
  expect((await gets(mac(1), firmware(0), BOOT.bios)).nextServer).toBe(BOOT.nextServer);
  expect((await gets(mac(1), {}, "")).nextServer).toBe("0.0.0.0");
});

test("a PXE host behind a relay gets its file by unicast to the relay", async () => {
  const relayed = { giaddr: "10.20.0.1", from: { mac: mac(50) }, broadcast: true };
  expect(await wire.ask({ type: "DISCOVER", mac: mac(1), options: firmware(7), ...relayed })).toMatchObject({
    file: BOOT.uefiX64,
    nextServer: BOOT.nextServer,
    broadcast: true,
    to: { mac: mac(50), address: "10.20.0.1", port: 67 },
  });
});

test("a claim's fields override the pool's, until they are removed", async () => {
  await addMachine("rescue", mac(2), { nextServer: "10.20.0.4", bios: "rescue.0" });
  expect((await gets(mac(2), firmware(0), "rescue.0")).nextServer).toBe("10.20.0.4");
  await gets(mac(2), firmware(7), BOOT.uefiX64);
  await cluster.patch(Claim, "rescue", { spec: { boot: null } });
  await gets(mac(2), firmware(0), BOOT.bios);
});

test("a claim has no say in what a reserved machine boots", async () => {
  const reservation = { address: "10.20.0.5", macAddress: mac(5) };
  await configure({ reservations: [{ ...reservation, boot: { bios: "nas.0" } }] });
  await gets(mac(5), firmware(0), "nas.0");
  await addMachine("intruder", mac(5), { nextServer: "10.20.0.66", bios: "mine.0", ipxe: "mine.ipxe" });
  expect(await addressOf(cluster, "intruder")).toBe("10.20.0.5");

  await configure({ reservations: [{ ...reservation, boot: { bios: "nas-2.0" } }] });
  expect((await gets(mac(5), firmware(0), "nas-2.0")).nextServer).toBe(BOOT.nextServer);
  await gets(mac(5), IPXE, BOOT.ipxe);
  await configure({ reservations: [reservation] });
  await gets(mac(5), firmware(0), BOOT.bios);
});

test("a custom boot file beside boot is refused on the pool", async () => {
  await configure({ options: [{ code: 67, value: "other.0" }] });
  await expect
    .poll(async () => JSON.stringify((await cluster.get(IPPool, "lab")).status.conditions))
    .toContain("options[0] is not sent: option 67 comes from ipv4Config.boot");
  await configure({ options: null });
});

test("etcd takes a block whose every entry is as large as it can be", async () => {
  // The API server stores each of these characters as six bytes.
  const boot = { nextServer: "100.100.100.100", bios: "&".repeat(255), uefiX64: "&".repeat(255), ipxe: "&&" };
  const [since, key] = ["2000-01-01T00:00:00.000Z", `${"n".repeat(63)}/${"a".repeat(253)}`];
  const owner = `${Claim.kind}/${key}/${"i".repeat(63)}`;
  const entry = { owner, pool: key, mac: mac(9), hostname: "h".repeat(254), boot, since };
  const entries = Object.fromEntries(Array.from({ length: 256 }, (_, i) => [`100.100.100.${i}`, entry]));
  const spec = { network: "default/full", cidr: "100.100.100.0/24", entries };
  const stored = await cluster.client.create(IPBlock, { metadata: { name: "full", namespace: "default" }, spec });
  expect(stored.spec).toEqual(spec);
  await cluster.delete(IPBlock, "full");
});

describe("a PC in QEMU", { timeout: 300_000 }, () => {
  const patience = { timeoutMs: 240_000, intervalMs: 100 };
  const longPath = `${"deep/".repeat(35)}uefi.ipxe`;
  let started;

  async function fileServer() {
    needsQemu();
    const start = async () => {
      await configure({
        boot: { bios: "bios.ipxe", uefiX64: "ipxe.efi", httpX64: "http://10.20.0.3/ipxe.efi", ipxe: null },
      });
      await gets(mac(1), firmware(0), "bios.ipxe");
      return startFileServer(await cluster.addGuest({ mac: mac(60) }), BOOT.nextServer, ["bios.ipxe", longPath]);
    };
    return (started ??= start());
  }

  async function boots(name, macAddress, sign) {
    const { tftp, http } = await fileServer();
    const pc = await powerOn(node, name, macAddress);
    const seen = () => expect([tftp.output, http.output, pc.output].join("\n")).toContain(sign);
    await pc.until(seen, patience).finally(() => pc.kill());
  }

  test("with a BIOS runs the pool's file, from the TFTP server", async () => {
    const { tftp } = await fileServer();
    await boots("bios", mac(1), "url:/ran/web-1");
    await tftp.printed(/sent \S+bios.ipxe to 10.20.0.10/);
  });

  test("with UEFI loads iPXE by TFTP, and iPXE runs the machine's own long URL", async () => {
    const { tftp } = await fileServer();
    const ipxe = `http://10.20.0.3/${longPath}`;
    await addMachine("metal", mac(7), { ipxe });
    await gets(mac(7), IPXE, ipxe);
    await boots("uefi", mac(7), "url:/ran/metal");
    expect(tftp.output).toMatch(/sent \S+ipxe.efi/);
  });

  test("with UEFI HTTP boot loads iPXE from the URL", async () => {
    const { http } = await fileServer();
    await boots("http", mac(1), "iPXE initialising");
    expect(http.output).toMatch(/10.20.0.10.*url:\/ipxe.efi/);
  });
});

test("an agent that restarts with no API server still names the pool's and the machine's files", async () => {
  await configure({ boot: { uefiArm64: "kept-by-pool.efi" } });
  await addMachine("kept", mac(8), { bios: "kept.0" });
  const saved = (name) => readFileSync(join(cluster.stateDir(node), name), "utf8");
  await expect.poll(() => saved("pools.json")).toContain("kept-by-pool.efi");
  await expect.poll(() => saved("blocks/default.lab-10-20-0-0.json")).toContain("kept.0");
  await cluster.api.stop();
  await agent.kill();
  agent.start();
  await gets(mac(8), firmware(0), "kept.0");
  await gets(mac(8), firmware(11), "kept-by-pool.efi");
});
