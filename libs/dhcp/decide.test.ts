import { expect, test } from "vitest";
import { ADDRESS, exchange, SERVER } from "./exchange.fixture.js";

const WRONG = "192.168.48.82";
const OTHER_SERVER = "192.168.48.2";

test.each([
  ["DISCOVER", {}, "OFFER"],
  ["DISCOVER", { requested: WRONG }, "OFFER"],
  ["DISCOVER", { giaddr: "192.168.48.1" }, "OFFER"],
  ["DISCOVER", { giaddr: "192.168.49.1" }, "ForeignRelay"],
  ["REQUEST", { requested: ADDRESS, serverId: SERVER }, "ACK"],
  ["REQUEST", { requested: WRONG, serverId: SERVER }, "NotOffered"],
  ["REQUEST", { requested: ADDRESS, serverId: OTHER_SERVER }, "OtherServer"],
  ["REQUEST", { requested: WRONG, serverId: OTHER_SERVER }, "OtherServer"],
  ["REQUEST", { requested: ADDRESS }, "ACK"],
  ["REQUEST", { requested: WRONG }, "NAK"],
  ["REQUEST", { requested: "10.0.0.5" }, "NAK"],
  ["REQUEST", { ciaddr: ADDRESS }, "ACK"],
  ["REQUEST", { ciaddr: ADDRESS, serverId: SERVER }, "ACK"],
  ["REQUEST", { ciaddr: WRONG }, "NAK"],
  ["REQUEST", { ciaddr: ADDRESS, requested: WRONG }, "NAK"],
  ["REQUEST", { requested: WRONG, giaddr: "10.0.0.1" }, "ForeignRelay"],
  ["REQUEST", {}, "NoAddress"],
  ["INFORM", { ciaddr: WRONG }, "ACK"],
  ["INFORM", { ciaddr: "10.0.0.5" }, "WrongSubnet"],
  ["DECLINE", { requested: ADDRESS, serverId: SERVER }, "Declined"],
  ["DECLINE", { requested: WRONG, serverId: OTHER_SERVER }, "OtherServer"],
  ["RELEASE", { ciaddr: ADDRESS, serverId: SERVER }, "Released"],
  ["OFFER", {}, "UnsupportedType"],
])("%s with %j: %s", (type, fields, verdict) => {
  expect(exchange({ type, ...fields }).verdict).toBe(verdict);
});
