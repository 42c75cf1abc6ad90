import { createSocket } from "node:dgram";
import { once } from "node:events";
import { afterEach, beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { toAddress } from "#ipam/address";
import { arpTarget, isArp, writeArpReply } from "#link/arp";
import { probeFrame, tagged } from "#link/frames.fixture";
import { findLink, listLinks } from "#link/links";
import { isPortMac, macBytes } from "#link/mac";
import { addTemporaryPort, ensurePort, listLeftovers, removePort } from "#link/port";
import { eventually } from "#sandbox/eventually";
import { bootMachine, Host } from "#sandbox/host";
import { Process, run } from "#sandbox/process";
import { cable, clearNetwork, ip, listen, NODE, planFor, program, running, wakesWatch } from "./wire.fixture.js";

const ensure = (name: string, node?: string) => ensurePort(planFor({ interface: name }, node));
const names = () => listLinks().map(({ name }) => name);
const hostLinks = () => listLinks().filter(({ name }) => !name.startsWith("berth"));

// The bridge br0 with one member, and the plain interface eth1. Both lead to a far end that stands for the guests.
beforeEach(async () => {
  ip("link add br0 up type bridge");
  cable("eth0", "br0-far", "br0");
  cable("eth1", "eth1-far");
  // Only the highest MAC leaves this one in charge of the bridge's.
  ip("link set eth0 address fe:ff:ff:ff:ff:fe", "link set eth0 mtu 9000", "link set eth1 mtu 9000");
  await running("br0", "eth0", "eth1");
});
afterEach(clearNetwork);

describe.each([
  ["veth", "br0", "eth0"],
  ["macvlan", "eth1", "eth1"],
])("a %s port", (kind, parent, uplink) => {
  test("comes and goes without a trace on the host's interfaces", async () => {
    const before = listLinks();
    const port = ensure(parent);
    await running(port.name);
    expect(findLink(port.name)).toMatchObject({ kind, index: port.index, mac: port.mac, mtu: 9000, carrier: true });
    expect(hostLinks()).toEqual(before);
    for (const name of names().filter((name) => name.startsWith("berth"))) {
      expect(ip(`address show ${name}`)).not.toContain("inet");
    }
    removePort(port.name);
    removePort(port.name);
    expect(listLinks()).toEqual(before);
  });

  test("hears untagged frames and not another VLAN's", async () => {
    const port = ensure(parent);
    await running(port.name);
    const { frames } = listen(port.name);
    const { socket } = listen(`${parent}-far`);
    socket.sendFrame(tagged(probeFrame(1), 7));
    socket.sendFrame(probeFrame(2));
    await eventually(() => expect(frames).toEqual([probeFrame(2)]));
  });

  test("lets a guest reach the packet socket and not the host's stack", async () => {
    const guest = new Host("guest", await bootMachine("guest"));
    onTestFinished(() => guest.destroy());
    const port = ensure(parent);
    const portMac = macBytes(port.mac);
    // The host has an address elsewhere and a route back through the port: nothing but the drop protects it.
    ip(
      "address replace 10.9.0.1/32 dev lo",
      "address replace fd00::1/128 dev lo",
      `link set ${parent}-far netns ${guest.netns}`,
    );
    ip(`route add 10.9.0.0/24 dev ${port.name}`, `link set ${parent} arp off`);
    await guest.ip(
      `link set ${parent}-far name eth0`,
      "link set eth0 up",
      "address add 10.9.0.50/24 dev eth0",
      "address add fd00::50/64 dev eth0 nodad",
      `neighbour add 10.9.0.1 lladdr ${port.mac} dev eth0`,
      `neighbour add fd00::1 lladdr ${port.mac} dev eth0`,
    );
    await running(uplink, port.name);

    const received: string[] = [];
    const udp = createSocket("udp6", (message) => received.push(message.toString())).bind(5000);
    onTestFinished(() => void udp.close());
    await once(udp, "listening");

    // The guest finds the server by ARP and sends it DHCP last, so the rest has arrived when that does.
    let dhcp = 0;
    const { socket } = listen(port.name, {
      onFrame(input, offset, length) {
        if (!isArp(input, offset, length)) dhcp++;
        else if (arpTarget(input, offset) === toAddress("10.9.0.2")) {
          socket.send(writeArpReply(socket.output, socket.slot, portMac, input, offset));
        }
      },
    });
    const knock = async () => {
      const before = dhcp;
      const code = `
        import { createSocket } from "node:dgram";
        import { writeArpRequest } from "#link/arp";
        import { findLink } from "#link/links";
        import { macBytes } from "#link/mac";
        import { PacketSocket } from "#link/socket";
        const link = findLink("eth0"), raw = new PacketSocket(link.index, { onFrame() {}, onError() {} });
        raw.send(writeArpRequest(raw.output, raw.slot, macBytes(link.mac), 0x0a090032, 0x0a090001));
        const udp = createSocket("udp6");
        const send = (text, port, to) => new Promise((sent) => udp.send(text, port, to, sent));
        await send("IPv4", 5000, "::ffff:10.9.0.1");
        await send("IPv6", 5000, "fd00::1");
        await send("DHCP", 67, "::ffff:10.9.0.2");
        `;
      const sender = guest.spawn(program(code));
      await sender.until(() => dhcp > before);
      await sender.kill();
    };
    const learned = () => ip(`neighbour show dev ${port.name}`);

    await knock();
    udp.send("marker", 5000, "::1");
    await eventually(() => expect(received).toContain("marker"));
    expect(received).toEqual(["marker"]);
    expect(learned()).toBe("");

    // Without the drop the same traffic does get in.
    await run(["tc", "qdisc", "delete", "dev", port.name, "ingress"]);
    await knock();
    await eventually(() => expect(received).toEqual(["marker", "IPv4", "IPv6"]));
    expect(learned()).toContain("10.9.0.50");
  });

  test("is adopted as it is", () => {
    const port = ensure(parent);
    expect(port.adopted).toBe(false);
    expect(ensure(parent)).toEqual({ ...port, adopted: true });
  });

  test("can be ensured from a watch on links without waking it again", async () => {
    expect(await wakesWatch(() => ensure(parent))).toBe(true);
    await eventually(async () => !(await wakesWatch(() => ensure(parent))));
  });

  test("is shielded and brought up again after meddling", async () => {
    const port = ensure(parent);
    await run(["tc", "qdisc", "delete", "dev", port.name, "ingress"]);
    ip(`link set ${port.name} down`);
    expect(ensure(parent).index).toBe(port.index);
    expect(findLink(port.name)?.up).toBe(true);
    expect(await run(["tc", "filter", "show", "dev", port.name, "ingress"])).toContain("direct-action");
  });

  test("is made again if a crash left it half made", () => {
    const { name, mac } = planFor({ interface: parent });
    if (kind === "veth") ip(`link add ${name}b master br0 type veth peer name ${name} address ${mac}`);
    else ip(`link add ${name} link eth1 address ${mac} type macvlan mode bridge`);
    const { index } = findLink(name)!;
    const port = ensure(parent);
    expect(port).toMatchObject({ mac, adopted: false });
    expect(port.index).not.toBe(index);
    expect(findLink(name)).toMatchObject({ up: true, autoIpv6: false });
  });

  test("follows the MTU down and up, and does not hold the bridge's back", () => {
    const { name, index } = ensure(parent);
    for (const mtu of [1400, 9100]) {
      ip(`link set ${uplink} mtu ${mtu}`);
      expect(ensure(parent)).toMatchObject({ index, mtu });
      expect([findLink(name)?.mtu, findLink(parent)?.mtu]).toEqual([mtu, mtu]);
    }
  });
});

test("a port follows a bridge that is deleted and made again, and keeps its MAC", () => {
  const { name, mac } = ensure("br0");
  ip("link delete br0", "link add br0 up type bridge", "link set eth0 master br0");
  expect(ensure("br0")).toMatchObject({ name, mac, adopted: false });
  expect(findLink(`${name}b`)).toMatchObject({ master: findLink("br0")?.index, mac: "fe:ff:ff:ff:ff:ff" });
});

test("an empty bridge keeps its MAC while the port is there, and after", () => {
  ip("link add br1 up type bridge");
  const { mac } = findLink("br1")!;
  const port = ensure("br1");
  expect(findLink("br1")?.mac).toBe(mac);
  removePort(port.name);
  expect(findLink("br1")?.mac).toBe(mac);
});

test("an empty bridge still takes the MAC of an uplink that comes later", () => {
  ip("link add br1 up type bridge");
  ensure("br1");
  ip("link set eth0 master br1");
  ensure("br1");
  expect(findLink("br1")?.mac).toBe("fe:ff:ff:ff:ff:fe");
});

test("leftovers are this node's unwanted ports and nothing else", () => {
  const [wanted, unwanted] = [ensure("br0"), ensure("eth1")];
  ensure("br0", "node-b");
  ip(`link add ${wanted.name.slice(0, 7)}-theirs type bridge`);
  expect(listLeftovers(listLinks(), NODE, [wanted.name])).toEqual([unwanted.name]);
});

test("a temporary port sits beside the agent's own", async () => {
  const port = ensure("br0");
  const before = names();
  const temporary = addTemporaryPort(planFor({ interface: "br0" }));
  expect(temporary.mac).not.toBe(port.mac);
  expect(isPortMac(macBytes(temporary.mac), 0)).toBe(true);
  await running(`${port.name}b`, `${temporary.name}b`);
  const { frames } = listen(port.name);
  listen(temporary.name).socket.sendFrame(probeFrame(1, temporary.mac));
  await eventually(() => expect(frames).toHaveLength(1));
  temporary.remove();
  expect(names()).toEqual(before);
});

const IMPORTS = `
  import { listLinks } from "#link/links";
  import { planPort } from "#link/plan";
  import { addTemporaryPort, ensurePort } from "#link/port";
  import { PacketSocket } from "#link/socket";
  const { plan } = planPort(listLinks(), "${NODE}", { interface: "br0" });`;

test("a temporary port is a leftover only once its process is dead, and the next one clears it", async () => {
  const dryRun = new Process(program(`${IMPORTS} console.log(addTemporaryPort(plan).name); process.stdin.resume();`));
  await dryRun.printed(/berth.*\n/);
  const name = dryRun.stdout.trim();
  expect(listLeftovers(listLinks(), NODE, [])).toEqual([]);
  await dryRun.kill();
  expect(listLeftovers(listLinks(), NODE, [])).toEqual([name]);
  addTemporaryPort(planFor({ interface: "br0" })).remove();
  expect(listLinks()).toEqual(hostLinks());
});

test.each([
  ["+net_admin,+net_raw", /^works/],
  ["+net_raw", /^MissingCapability cannot add a veth to br0 .*NET_ADMIN/],
  ["+net_admin", /^MissingCapability cannot open a packet socket .*NET_RAW/],
])("with only %s", async (capabilities, outcome) => {
  const code = `${IMPORTS}
    try {
      new PacketSocket(ensurePort(plan).index, { onFrame() {}, onError() {} }).close();
      console.log("works");
    } catch (error) {
      console.log(error.reason, error.message);
    }`;
  // The checkout may be another user's, and is still to be read.
  const kept = `--bounding-set=-all,+dac_read_search,${capabilities}`;
  expect(await run(["setpriv", kept, ...program(code)])).toMatch(outcome);
});
