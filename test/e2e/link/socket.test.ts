import { setImmediate as nextTurn } from "node:timers/promises";
import koffi from "koffi";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { arpTarget, writeArpProbe, writeArpReply } from "#link/arp";
import { BATCH_SIZE, SLOT_SIZE } from "#link/batch";
import { GUEST_MAC, ipFrame, probeFrame, tagged } from "#link/frames.fixture";
import { macBytes } from "#link/mac";
import { BATCHES_PER_WAKE, type PacketSocket } from "#link/socket";
import { eventually } from "#sandbox/eventually";
import { run } from "#sandbox/process";
import { cable, clearNetwork, ip, listen, program, running } from "./wire.fixture.js";

const mac = macBytes(GUEST_MAC);
const targets = (frames: Buffer[]) => frames.map((frame) => arpTarget(frame, 0));

function flood(socket: PacketSocket, count: number) {
  socket.batch(() => {
    for (let i = 0; i < count; i++) socket.send(writeArpProbe(socket.output, socket.slot, mac, i));
  });
}

beforeEach(async () => {
  cable("near", "far");
  await running("near", "far");
});
afterEach(() => {
  vi.restoreAllMocks();
  clearNetwork();
});

test.each([
  ["ARP", probeFrame(1), true],
  ["DHCP to a server, with no checksum", ipFrame({ port: 67 }), true],
  ["DHCP to a client", ipFrame({ port: 68 }), true],
  ["DHCP after IP options", ipFrame({ headerWords: 7 }), true],
  ["a tag with only a priority", tagged(ipFrame(), 0xa000), true],
  ["DNS", ipFrame({ port: 53 }), false],
  ["TCP to port 67", ipFrame({ protocol: 6 }), false],
  ["a later fragment", ipFrame({ fragment: 100 }), false],
  ["a frame cut off before its port", ipFrame().subarray(0, 30), false],
  ["DHCP in another VLAN", tagged(ipFrame(), 7), false],
  ["ARP in another VLAN", tagged(probeFrame(1), 7), false],
  ["ARP in a provider's VLAN", tagged(probeFrame(1), 7, 0x88a8), false],
])("the filter decides on %s", async (_name, frame, passes) => {
  const { frames } = listen("near");
  const { socket } = listen("far");
  socket.sendFrame(frame);
  socket.sendFrame(probeFrame(99));
  await eventually(() => expect(frames.at(-1)).toEqual(probeFrame(99)));
  expect(socket.stats().sent).toBe(2);
  expect(frames).toHaveLength(passes ? 2 : 1);
});

test("outgoing frames are not heard, even another socket's", async () => {
  const [sender, neighbour, far] = [listen("near"), listen("near"), listen("far")];
  sender.socket.sendFrame(probeFrame(1));
  far.socket.sendFrame(probeFrame(2));
  await eventually(() =>
    expect([sender, neighbour, far].map(({ frames }) => targets(frames))).toEqual([[2], [2], [1]]),
  );
});

test("replies written into slots all arrive, though there are more than a batch holds", async () => {
  const { socket } = listen("near", {
    onFrame(input, offset) {
      for (let i = 0; i < 2; i++) socket.send(writeArpReply(socket.output, socket.slot, mac, input, offset));
    },
  });
  const far = listen("far");
  flood(far.socket, 100);
  await eventually(() => expect(far.frames).toHaveLength(200));
  expect(far.frames.map((frame) => frame.readUInt32BE(28))).toEqual(Array.from({ length: 200 }, (_, i) => i >> 1));
  expect(socket.stats()).toEqual({ received: 100, sent: 200, kernelDropped: 0, truncated: 0, unsent: 0 });
});

test("an endless flood leaves the event loop its turns", async () => {
  const far = listen("far").socket;
  const { socket } = listen("near", { onFrame: () => far.sendFrame(probeFrame(1)) });
  flood(far, 2 * BATCH_SIZE);
  await eventually(() => socket.stats().received > 0);
  await nextTurn();
  const before = socket.stats().received;
  await nextTurn();
  expect(socket.stats().received - before).toBe(BATCHES_PER_WAKE * BATCH_SIZE);
});

test("every frame of an overflow is either received or counted as dropped", async () => {
  const { socket } = listen("near", { onFrame() {} });
  flood(listen("far").socket, 50_000);
  await eventually(() => expect(socket.stats().received + socket.stats().kernelDropped).toBe(50_000));
  expect(socket.stats().kernelDropped).toBeGreaterThan(0);
});

test("a frame longer than a slot is counted and withheld", async () => {
  ip("link set near mtu 9000", "link set far mtu 9000", "address add 10.0.0.1/24 dev far");
  const { socket, frames } = listen("near");
  const send = `const s = require("dgram").createSocket("udp4").bind(() => {
    s.setBroadcast(true);
    s.send(Buffer.alloc(${SLOT_SIZE}), 67, "10.0.0.255", () => s.send("short", 67, "10.0.0.255", () => s.close()));
  })`;
  await run([process.execPath, "--eval", send]);
  // The kernel leaves the UDP checksum of these unfinished, as it does a local guest's.
  await eventually(() => expect(frames.map((frame) => frame.toString("latin1", 42))).toEqual(["short"]));
  expect(socket.stats()).toMatchObject({ received: 1, truncated: 1 });
});

test("a frame that cannot be sent is counted, and those behind it still go", async () => {
  const { frames } = listen("near");
  const { socket } = listen("far");
  socket.batch(() => [probeFrame(1), ipFrame({ length: 2000 }), probeFrame(2)].forEach((f) => socket.sendFrame(f)));
  await eventually(() => expect(targets(frames)).toEqual([1, 2]));
  expect(socket.stats()).toMatchObject({ sent: 2, unsent: 1 });
  expect(() => socket.send(SLOT_SIZE + 1)).toThrow(RangeError);
});

test("a handler's exception is reported, and costs only its own frame", async () => {
  const seen: number[] = [];
  const { errors } = listen("near", {
    onFrame(input, offset) {
      if (arpTarget(input, offset) === 1) throw new Error("bad frame");
      seen.push(arpTarget(input, offset));
    },
  });
  flood(listen("far").socket, 3);
  await eventually(() => expect(seen).toEqual([0, 2]));
  expect(errors).toEqual([new Error("bad frame")]);
});

test("a flap reaches the callback as status -9, and the socket carries on without spinning", async () => {
  const statuses: unknown[] = [];
  const poll = koffi.node.poll;
  vi.spyOn(koffi.node, "poll").mockImplementationOnce((fd, options, wake) =>
    poll(fd, options, (status) => {
      statuses.push(status);
      wake(status);
    }),
  );
  const onGone = vi.fn();
  const { frames, errors } = listen("near", { onGone });
  const far = listen("far").socket;
  for (let flap = 1; flap <= 3; flap++) {
    ip("link set near down");
    await nextTurn();
    ip("link set near up");
    await running("near", "far");
    far.sendFrame(probeFrame(flap));
    await eventually(() => expect(frames).toHaveLength(flap));
  }
  expect(statuses).toEqual([-9]);
  expect(errors).toEqual([]);
  expect(onGone).not.toHaveBeenCalled();
});

test("a socket opened on a link that is down works once it is up", async () => {
  ip("link set near down");
  const { socket, frames } = listen("near");
  socket.sendFrame(probeFrame(1));
  expect(socket.stats().unsent).toBe(1);
  await nextTurn();
  ip("link set near up");
  await running("near", "far");
  listen("far").socket.sendFrame(probeFrame(2));
  await eventually(() => expect(targets(frames)).toEqual([2]));
});

test.each(["up", "down"])("the loss of an interface that was %s is reported once", async (state) => {
  const onGone = vi.fn();
  const { socket } = listen("near", { onGone });
  ip(`link set near ${state}`);
  await nextTurn();
  await nextTurn();
  ip("link delete near");
  await eventually(() => expect(onGone).toHaveBeenCalledOnce());
  socket.sendFrame(probeFrame(1));
  expect(socket.stats().unsent).toBe(1);
});

test("a handler may close its socket", async () => {
  const { socket, errors } = listen("near", { onFrame: () => socket.close() });
  flood(listen("far").socket, 5);
  await eventually(() => expect(socket.stats().received).toBe(1));
  expect(errors).toEqual([]);
});

const PRELUDE = `
  import { writeArpProbe, writeArpReply } from "#link/arp";
  import { findLink } from "#link/links";
  import { PacketSocket } from "#link/socket";
  const open = (name, onFrame, onError = console.error) => new PacketSocket(findLink(name).index, { onFrame, onError });
  const mac = Buffer.alloc(6, 2);
  const probe = (socket) => socket.send(writeArpProbe(socket.output, socket.slot, mac, 0xc0a80001));`;

test("a socket that nothing refers to survives garbage collection, and its promises settle", async () => {
  const code = `${PRELUDE}
    const heard = new Promise((resolve) => void open("near", resolve));
    for (let i = 0; i < 3; i++) await new Promise((resolve) => setImmediate(() => resolve(gc())));
    probe(open("far", () => {}));
    await heard;
    console.log("heard");
    process.exit();`;
  expect(await run(program(code, "--expose-gc"))).toBe("heard\n");
});

test("an exception in onError itself ends the process instead of making it spin", async () => {
  const code = `${PRELUDE}
    const fail = () => { throw new Error("broken logger"); };
    open("near", fail, fail);
    probe(open("far", () => {}));`;
  await expect(run(program(code))).rejects.toThrow(/status 1.*broken logger/s);
});

test("frames are answered without allocating for each, and closing lets the process end", async () => {
  const code = `${PRELUDE}
    import { GCProfiler } from "node:v8";
    const [WARM, MEASURED] = [200_000, 200_000];
    const profiler = new GCProfiler();
    const used = (gc) => gc.heapStatistics.usedHeapSize;
    let count = 0, start;
    const near = open("near", (input, offset) => near.send(writeArpReply(near.output, near.slot, mac, input, offset)));
    const far = open("far", () => {
      probe(far);
      if (++count === WARM) { profiler.start(); start = process.memoryUsage().heapUsed; }
      if (count < WARM + MEASURED) return;
      const freed = profiler.stop().statistics.reduce((sum, gc) => sum + used(gc.beforeGC) - used(gc.afterGC), 0);
      console.log((process.memoryUsage().heapUsed - start + freed) / MEASURED);
      near.close();
      far.close();
    });
    for (let i = 0; i < 128; i++) probe(far);`;
  const bytesPerExchange = Number.parseFloat(await run(program(code)));
  // The smallest object takes 16 bytes.
  expect(bytesPerExchange).toBeLessThan(16);
});
