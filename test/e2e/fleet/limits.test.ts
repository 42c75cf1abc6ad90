import { once } from "node:events";
import { connect as connectPlain } from "node:net";
import { PassThrough } from "node:stream";
import { connect } from "node:tls";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { eventually } from "#sandbox/eventually";
import { nextPort } from "#sandbox/ports";
import { Listener } from "../../../apps/controller/features/cluster-info/listener.js";
import { LogRoute } from "../../../apps/controller/features/cluster-info/log-route.js";
import { ask, pairFor } from "./fleet.fixture.js";

// The log server on real sockets, with a clock that only the tests move. Each deadline is one timer on it.
const WEB = "/containerLogs/default/web/app";
const ca = pairFor("readers");
const [own, reader] = [pairFor("logs"), pairFor("berth-fleet", ca)];
let listener, port, source, sockets;

const timers = (count) => eventually(() => expect(vi.getTimerCount()).toBe(count));
const closing = (stream) => eventually(() => stream.destroyed);

async function open(socket, event) {
  sockets.push(socket.on("error", () => {}));
  await once(socket, event);
  return socket.resume();
}
const openPlain = () => open(connectPlain({ host: "::1", port }), "connect");
const openTls = () => open(connect({ host: "::1", port, rejectUnauthorized: false, ...reader }), "secureConnect");

beforeEach(async () => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  [port, source, sockets] = [nextPort(), new PassThrough(), []];
  const route = new LogRoute({ stream: async () => source }, { info() {} });
  route.readers = ["berth-fleet"];
  await new Promise((listening) => {
    listener = new Listener({ host: "::1", port }, route.handle, listening);
    listener.use({ ca: ca.cert, cert: own.cert, key: own.key });
  });
});

afterEach(async () => {
  listener.use(undefined);
  for (const socket of sockets) socket.destroy();
  await timers(0).finally(() => vi.useRealTimers());
});

test("the connection after the 256th is closed at once, until one leaves", async () => {
  for (let n = 0; n < 256; n++) await openPlain();
  await timers(256);
  await closing(await openPlain());
  expect(vi.getTimerCount()).toBe(256);

  sockets[0].destroy();
  await timers(255);
  source.end();
  expect((await ask(port, WEB, reader)).resume().statusCode).toBe(200);
});

test("a client has ten seconds for its handshake and its request together", async () => {
  const [mute, idle, slow, inTime] = await Promise.all([openPlain(), openTls(), openTls(), openTls()]);
  await timers(4);
  vi.advanceTimersByTime(9999);
  slow.write(`GET ${WEB} HTTP/1.1\r\n`);
  inTime.write(`GET ${WEB} HTTP/1.1\r\nhost: logs\r\n\r\n`);
  expect(String(await once(inTime, "data"))).toMatch(/^HTTP\/1.1 200/);
  expect([mute, idle, slow].map(({ destroyed }) => destroyed)).toEqual([false, false, false]);

  vi.advanceTimersByTime(1);
  await Promise.all([mute, idle, slow].map(closing));
  expect(vi.getTimerCount()).toBe(1);
});

test("a stream lasts four hours, and is then cut short at both ends", async () => {
  const stream = await ask(port, WEB, reader);
  vi.advanceTimersByTime(4 * 3_600_000 - 1);
  source.write("still here\n");
  expect(String(await once(stream, "data"))).toBe("still here\n");

  vi.advanceTimersByTime(1);
  await Promise.all([stream, source].map(closing));
  expect(stream.complete).toBe(false);
});
