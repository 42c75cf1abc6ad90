import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { NetworkAttachmentDefinition } from "#multus/attachment";
import { ROOT } from "../../../scripts/bundle.js";
import { useCluster } from "../../harness/cluster.js";
import { needs } from "../../harness/needs.js";
import { claim, mac, pool } from "../../harness/objects.js";
import { program } from "../../harness/programs.js";
import { upstreamCrd } from "../../harness/upstream.js";
import { runInVlanKernel } from "../../harness/vlan-kernel.js";

const cluster = await useCluster();
const [TEN, TWENTY, BOTH] = [mac(10), mac(20), mac(30)];

/** A VLAN network as Harvester writes it, and its pool. Every such pool has the same CIDR and serverIP. */
function network(vlan) {
  const name = `vlan-${vlan}`;
  const config = { cniVersion: "0.3.1", name, type: "bridge", bridge: "mgmt-br", promiscMode: true, vlan, ipam: {} };
  const { apiVersion, kind } = NetworkAttachmentDefinition;
  return [
    { apiVersion, kind, metadata: { name, namespace: "default" }, spec: { config: JSON.stringify(config) } },
    pool(name, { domainName: `${name}.example` }, { interface: undefined }),
  ];
}

const nic = (vlan, macAddress, ipAddress) => ({ networkName: `default/vlan-${vlan}`, macAddress, ipAddress });

/** The state folder of an agent that a controller has told about both networks. */
async function savedState() {
  await cluster.apply(upstreamCrd(NetworkAttachmentDefinition));
  const node = await cluster.addNode("node-a");
  await node.ip("link add mgmt-br up type bridge");
  const [, agent] = await Promise.all([cluster.startController(), cluster.startAgent(node)]);
  await cluster.apply(
    ...network(10),
    ...network(20),
    claim("ten", nic(10, TEN, "10.20.0.50")),
    claim("twenty", nic(20, TWENTY, "10.20.0.50")),
    claim("both", nic(10, BOTH, "10.20.0.110"), nic(20, BOTH, "10.20.0.120")),
  );
  const read = (name) => readFileSync(join(cluster.stateDir(node), name), "utf8");
  await expect.poll(() => JSON.parse(read("pools.json")).data.map(({ vlan }) => vlan)).toEqual([10, 20]);
  for (const [vlan, own] of Object.entries({ 10: TEN, 20: TWENTY })) {
    for (const known of [own, BOTH]) {
      await expect.poll(() => read(`blocks/default.vlan-${vlan}-10-20-0-0.json`)).toContain(known);
    }
  }
  await agent.kill();
  return cluster.stateDir(node);
}

/** The agent and its state, where the other kernel can read them. Its kubeconfig leads nowhere. */
async function stage(state) {
  const folder = mkdtempSync("/tmp/berth-agent-");
  onTestFinished(() => rmSync(folder, { recursive: true }));
  cpSync(state, join(folder, "state"), { recursive: true });
  cpSync(join(await program("berth-agent"), ".."), join(folder, "dist"), { recursive: true });
  symlinkSync(join(ROOT, "node_modules"), join(folder, "node_modules"));
  writeFileSync(join(folder, "package.json"), JSON.stringify({ type: "module" }));
  const kubeconfig = {
    clusters: [{ name: "none", cluster: { server: "https://127.0.0.1:6443" } }],
    users: [{ name: "none", user: {} }],
    contexts: [{ name: "none", context: { cluster: "none", user: "none" } }],
    "current-context": "none",
  };
  writeFileSync(join(folder, "kubeconfig"), JSON.stringify(kubeconfig));
  const hook = '#!/bin/sh\n[ "$1" != bound ] || echo "guest $interface $ip $domain $hostname"\n';
  writeFileSync(join(folder, "hook"), hook, { mode: 0o755 });
  return folder;
}

const script = (folder) => `
ip link add mgmt-br up type bridge vlan_filtering 1
ip link add mgmt-bo type veth peer name switch
ip link set mgmt-bo master mgmt-br up
ip link set switch up
bridge vlan add dev mgmt-bo vid 10
bridge vlan add dev mgmt-bo vid 20

# NAME MAC [VLAN]
local_guest() {
  ip link add $1 address $2 up type veth peer name $1-p
  ip link set $1-p master mgmt-br up
  [ -z "$3" ] || { bridge vlan add dev $1-p vid $3 pvid untagged; bridge vlan delete dev $1-p vid 1; }
}
local_guest ten ${TEN} 10
local_guest twenty ${TWENTY} 20
local_guest ten-in-20 ${TEN} 20
local_guest twenty-in-10 ${TWENTY} 10
local_guest ten-untagged ${TEN}
ip link add both-10 link switch address ${BOTH} up type vlan id 10
ip link add both-20 link switch address ${BOTH} up type vlan id 20

uplink() {
  echo "uplink $(bridge -json vlan show dev mgmt-bo) $(bridge -json vlan show dev mgmt-br)" \\
    "$(ip -oneline link show mgmt-br) $(ip -oneline link show mgmt-bo)"
}
# GUEST TRIES
ask() { busybox udhcpc -f -q -n -i $1 -t $2 -T 2 -s ${folder}/hook 2>/dev/null || echo "guest $1 nothing"; }

until ip link show mgmt-br | grep -q 'state UP' && ip link show mgmt-bo | grep -q 'state UP'; do sleep 0.1; done
uplink
cp -r ${folder}/state $TMPDIR/state
'${process.execPath}' ${folder}/dist/berth-agent.js --node-name=node-a --state-dir=$TMPDIR/state \\
  --kubeconfig=${folder}/kubeconfig >&2 &
agent=$!
until [ "$(bridge link show | grep -c 'berth.*forwarding')" = 2 ]; do kill -0 $agent; sleep 0.2; done

(for guest in ten twenty both-10 both-20; do ask $guest 15 & done; wait)
(for guest in ten-in-20 twenty-in-10 ten-untagged; do ask $guest 3 & done; wait)
uplink
kill $agent
wait $agent
uplink
`;

test("two VLANs with one CIDR each serve their own machines, and no other", { timeout: 200_000 }, async () => {
  needs("busybox");
  const output = await runInVlanKernel(script(await stage(await savedState())));
  const lines = (kind) => output.split("\n").flatMap((line) => line.split(`${kind} `).slice(1));

  expect(lines("guest").toSorted()).toEqual([
    "both-10 10.20.0.110 vlan-10.example both",
    "both-20 10.20.0.120 vlan-20.example both",
    "ten 10.20.0.50 vlan-10.example ten",
    "ten-in-20 nothing",
    "ten-untagged nothing",
    "twenty 10.20.0.50 vlan-20.example twenty",
    "twenty-in-10 nothing",
  ]);
  const [before, ...later] = lines("uplink");
  expect(before).toContain('{"vlan":20}');
  expect(later).toEqual([before, before]);
});
