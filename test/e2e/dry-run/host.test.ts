// The dry run with no cluster: the host and the wire.
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test } from "vitest";
import type { Host } from "#sandbox/host";
import { scratchFolder } from "#sandbox/isolation";
import { API_ADDRESS, Network } from "#sandbox/network";
import { cannotRun, needs } from "../../harness/needs.js";
import { mac } from "../../harness/objects.js";
import { dryRun, interfacesOf, startDnsmasq, startDryRun } from "./run.fixture.js";

const network = await Network.open();
const machines: Host[] = [];
afterEach(() => Promise.all(machines.splice(0).map((machine) => machine.destroy())));

async function addNode(name = "node-a") {
  const node = await network.addNode(name);
  machines.push(node);
  return node;
}

const temporaryPorts = async (node: Host) => (await node.ip("link show")).match(/: berth-t\w{7}@/g) ?? [];

test("a healthy host passes and is left as it was, on a bridge, an empty bridge and a plain interface", async () => {
  const node = await addNode();
  await node.ip("link add empty up type bridge");
  const before = await interfacesOf(node);
  const [bridged, empty, plain] = await Promise.all([
    dryRun(node, ["--nic=eth0", "--provider-id-template=metal://rack1/{nodeName}"]),
    dryRun(node, ["--nic=empty"]),
    dryRun(node, ["--nic=mon0"]),
  ]);

  for (const { code, reasons } of [bridged, empty, plain]) expect({ code, reasons }).toEqual({ code: 0, reasons: [] });
  expect(bridged.report).toMatchObject({
    api: { reachable: false },
    capabilities: { NET_ADMIN: true, NET_RAW: true },
    providerID: { value: "metal://rack1/node-a", source: "Template" },
    segments: [{ mtu: 1500, plan: expect.stringMatching(/^veth .* on bridge br0$/), wire: { foreignServers: [] } }],
  });
  expect(plain.report.segments[0]?.plan).toMatch(/^macvlan .* on mon0$/);
  expect(await interfacesOf(node)).toEqual(before);
});

test("finds a dnsmasq that pings before it offers, takes no lease, and prints its text safely", async () => {
  needs("dnsmasq");
  const node = await addNode();
  const rogue = await network.addGuest({ mac: mac(9) });
  machines.push(rogue);
  const dnsmasq = await startDnsmasq(rogue, "--dhcp-option=15,\u001b[2Jevil");
  const run = await startDryRun(node, ["--nic", "br0"]);

  expect((await run.exited).code).toBe(1);
  expect(run.stdout).toContain(`Problem: ForeignServer\n  Another DHCP server, 192.168.7.1 (${mac(9)})`);
  expect(run.stdout).toMatch(/192\.168\.7\.[56]\d;.*evil/);
  expect(run.stdout).not.toContain("\u001b");
  expect(dnsmasq.output).toContain("DHCPOFFER");
  expect(dnsmasq.output).not.toContain("DHCPREQUEST");
});

test("tells a FORWARD policy that drops DHCP from one with an exception, and from spanning tree", async () => {
  needs("nft");
  if (!existsSync("/proc/sys/net/bridge")) cannotRun("needs the br_netfilter module loaded");
  const node = await addNode();
  await node.ip("link add allowed up type bridge", "link add stp up type bridge stp_state 1");
  await node.run(
    "nft",
    "add table ip filter; add chain ip filter FORWARD { type filter hook forward priority 0; policy drop; }; " +
      "add rule ip filter FORWARD iifname allowed oifname allowed accept",
  );
  const [dropped, allowed, stp] = await Promise.all([
    dryRun(node, ["--nic=br0"]),
    dryRun(node, ["--nic=allowed"]),
    dryRun(node, ["--nic=stp"]),
  ]);

  expect(dropped).toMatchObject({ code: 1, reasons: ["BridgeDropsDHCP"] });
  expect(dropped.message("BridgeDropsDHCP")).toMatch(/br_netfilter.*FORWARD -i br0 -o br0 -j ACCEPT/);
  expect(allowed).toMatchObject({ code: 0, reasons: [] });
  expect(stp).toMatchObject({ code: 2, reasons: ["BridgeNotForwarding"] });
});

test("says what stops it", async () => {
  needs("setpriv");
  const node = await addNode();
  await node.ip("link add dark type bridge");
  const powerless = await dryRun(node, ["--nic=br0"], ["setpriv", "--bounding-set=-net_raw", "--inh-caps=-all"]);
  expect(powerless).toMatchObject({ code: 1, reasons: ["MissingCapability"] });
  expect(powerless.report.capabilities).toEqual({ NET_ADMIN: true, NET_RAW: false });

  expect(await dryRun(node, ["--nic=br7"])).toMatchObject({ code: 1, reasons: ["InterfaceNotFound"] });
  expect(await dryRun(node, ["--nic=dark"])).toMatchObject({ code: 1, reasons: ["InterfaceDown"] });
  expect(await dryRun(node, [])).toMatchObject({ code: 2, reasons: ["NoCluster"] });
  expect(await dryRun(node, ["--kubeconfig=/nowhere"])).toMatchObject({ code: 2, reasons: ["BadKubeconfig"] });

  const mistyped = await startDryRun(node, ["--output=yaml", "--ippool-ref=a/b/c"]);
  expect((await mistyped.exited).code).toBe(2);
  expect(mistyped.output).toMatch(/--ippool-ref: "a\/b\/c" is not.*\n.*--output: "yaml" is not one of text, json/);
});

test("gives up on a silent API server or resolver, and still checks the wire", async () => {
  const node = await addNode();
  await node.blackHoleManagement();
  const folder = scratchFolder("silent");
  const write = (name: string, text: string) => {
    writeFileSync(join(folder, name), text);
    return join(folder, name);
  };
  // A lookup would outlast the test.
  const resolver = write("resolv.conf", `nameserver ${API_ADDRESS}\noptions timeout:30 attempts:5\n`);
  await node.run("mount", "--bind", resolver, "/etc/resolv.conf");
  const against = (host: string) => {
    const config = {
      "current-context": "c",
      contexts: [{ name: "c", context: { cluster: "c", user: "u" } }],
      clusters: [{ name: "c", cluster: { server: `https://${host}:6443` } }],
      users: [{ name: "u", user: { token: "t" } }],
    };
    return dryRun(node, ["--nic=br0", `--kubeconfig=${write(host, JSON.stringify(config))}`]);
  };
  for (const result of await Promise.all([against(API_ADDRESS), against("api.test")])) {
    expect(result).toMatchObject({ code: 2, reasons: ["APIUnreachable"], report: { segments: [{ wire: {} }] } });
  }
});

test("an interrupted run removes its ports, and those of a killed run before it", async () => {
  const node = await addNode();
  const before = await interfacesOf(node);
  const killed = await startDryRun(node, ["--nic=br0"]);
  await killed.until(async () => expect(await temporaryPorts(node)).toHaveLength(2));
  await killed.kill();
  const [left] = await temporaryPorts(node);
  expect(left).toBeDefined();

  const next = await startDryRun(node, ["--nic=br0"]);
  await next.until(async () => expect(await temporaryPorts(node)).not.toContain(left));
  next.signal("SIGINT");
  expect((await next.exited).code).toBe(2);
  expect(await interfacesOf(node)).toEqual(before);
});
