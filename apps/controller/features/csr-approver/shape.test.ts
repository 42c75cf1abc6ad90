import { expect, test } from "vitest";
import { pkcs10, SERVING_USAGES } from "./request.fixture.js";
import { shapeOf } from "./shape.js";

const good = {
  signerName: "kubernetes.io/kubelet-serving",
  username: "system:node:a",
  groups: ["system:nodes"],
  usages: SERVING_USAGES,
  request: pkcs10("a", "DNS:A,IP:10.0.0.1,IP:fd00:0:0::1"),
};

function withBrokenSignature() {
  const der = Buffer.from(atob(good.request).replace(/-----.*-----/g, ""), "base64");
  der[der.length - 1] ^= 1;
  return btoa(`-----BEGIN CERTIFICATE REQUEST-----\n${der.toString("base64")}\n-----END CERTIFICATE REQUEST-----\n`);
}

test("a kubelet's request gives its node and its names, with either kind of key", async () => {
  expect(await shapeOf(good)).toEqual({ node: "a", names: ["DNS:a", "IP:10.0.0.1", "IP:fd00::1"] });
  const rsa = { usages: ["key encipherment", ...SERVING_USAGES], request: pkcs10("a", "DNS:a", { key: "rsa:2048" }) };
  expect(await shapeOf({ ...good, ...rsa })).toEqual({ node: "a", names: ["DNS:a"] });
});

const asking = (...args) => ({ request: pkcs10("a", ...args) });

test.each([
  ["a user", { username: "alice" }, "not a node"],
  ["a node's name outside its group", { groups: ["system:authenticated"] }, "not a node"],
  ["another node", { username: "system:node:b" }, "subject"],
  ["client auth", { usages: [...SERVING_USAGES, "client auth"] }, "usages"],
  ["too few usages", { usages: ["server auth"] }, "usages"],
  ["a second group", asking("DNS:a", { subject: "/O=system:nodes/O=system:masters/CN=system:node:a" }), "subject"],
  ["no names", asking(""), "alternative names"],
  ["a URI", asking("DNS:a,URI:spiffe://a"), "neither"],
  ["an email address", asking("DNS:a,email:a@example.com"), "neither"],
  ["a name of an unknown type", asking("DNS:a,otherName:1.2.3.4;UTF8:a"), "neither"],
  ["a CA", asking("DNS:a", { more: ["basicConstraints=CA:TRUE"] }), "no other extension"],
  ["a broken signature", { request: withBrokenSignature() }, "signature"],
  ["two requests", { request: btoa(atob(good.request).repeat(2)) }, "single"],
  ["a huge request", { request: "A".repeat(40_000) }, "longer"],
])("%s is no serving request", async (_case, change, fault) => {
  expect(await shapeOf({ ...good, ...change })).toEqual({ fault: expect.stringContaining(fault) });
});
