// Runs in a kernel that filters VLANs, and prints what it saw as JSON.
import { execFileSync } from "node:child_process";
import { arpTarget } from "#link/arp";
import { probeFrame, tagged } from "#link/frames.fixture";
import { listLinks } from "#link/links";
import { ensurePort, removePort } from "#link/port";
import { eventually } from "#sandbox/eventually";
import { cable, clearNetwork, ip, listen, planFor, running, wakesWatch } from "./wire.fixture.js";

const bridge = (command: string) => execFileSync("bridge", command.split(" "), { encoding: "utf8" });
const vlansOf = (name: string) => JSON.parse(bridge(`-json vlan show dev ${name}`))[0].vlans;
const host = () => ({
  links: listLinks().filter(({ name }) => !name.startsWith("berth")),
  vlans: ["br0", "uplink", "access"].map(vlansOf),
});

async function main() {
  // A trunk to a switch, and a local guest in VLAN 10.
  ip("link add br0 up type bridge vlan_filtering 1 vlan_default_pvid 5");
  cable("uplink", "switch", "br0");
  cable("access", "guest", "br0");
  for (const id of [10, 20]) {
    bridge(`vlan add dev uplink vid ${id}`);
    ip(`link add switch.${id} link switch up type vlan id ${id}`);
  }
  bridge("vlan add dev access vid 10 pvid untagged");
  bridge("vlan delete dev access vid 5");
  await running("br0", "uplink", "access", "switch.10", "switch.20");
  const before = host();

  const plans = [10, 20, undefined, 5].map((vlan) => planFor({ interface: "uplink", vlan }));
  const ports = plans.map((plan) => ensurePort(plan));
  await running(...ports.map(({ name }) => `${name}b`));
  const vlans = ports.map(({ name }) => vlansOf(`${name}b`));
  const during = host();

  const [ten, twenty, native] = ports.map(({ name }) => listen(name));
  const [trunk, trunk10, trunk20, guest] = ["switch", "switch.10", "switch.20", "guest"].map((name) => listen(name));
  trunk.socket.sendFrame(tagged(probeFrame(30), 30));
  trunk.socket.sendFrame(tagged(probeFrame(10), 10));
  trunk.socket.sendFrame(tagged(probeFrame(20), 20));
  trunk.socket.sendFrame(probeFrame(5));
  guest.socket.sendFrame(probeFrame(11, "52:54:00:00:00:02"));
  ten.socket.sendFrame(probeFrame(110, ports[0].mac));
  twenty.socket.sendFrame(probeFrame(120, ports[1].mac));
  native.socket.sendFrame(probeFrame(105, ports[2].mac));
  const listeners = Object.entries({ ten, twenty, native, trunk, trunk10, trunk20, guest });
  await eventually(() => listeners.flatMap(([, { frames }]) => frames).length >= 10);
  const heard = listeners.map(([name, { frames }]) => [name, frames.map((frame) => arpTarget(frame, 0))]);

  bridge(`vlan delete dev ${ports[0].name}b vid 10`);
  const adopted = plans.map((plan) => ensurePort(plan).adopted);
  const mended = vlansOf(`${ports[0].name}b`);

  // Ensuring ports that are right must not wake the watch that called for it.
  await eventually(async () => !(await wakesWatch(() => plans.map((plan) => ensurePort(plan)))));

  for (const { name } of ports) removePort(name);
  console.log(
    JSON.stringify({ before, during, after: host(), vlans, heard: Object.fromEntries(heard), adopted, mended }),
  );
  clearNetwork();
}

void main();
