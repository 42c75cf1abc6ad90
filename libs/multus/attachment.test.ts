import { expect, test } from "vitest";
import { segmentOf } from "./attachment.js";

const resolve = (config) =>
  segmentOf({}, "default/net", {
    metadata: { namespace: "default", name: "net" },
    spec: { config: typeof config === "string" ? config : JSON.stringify(config) },
  });

test.each([
  [
    { type: "bridge", bridge: "mgmt-br", promiscMode: true, vlan: 100, ipam: {} },
    { interface: "mgmt-br", vlan: 100 },
  ],
  [{ type: "bridge", bridge: "cn2-br", vlan: 0, vlanTrunk: [{ minID: 100, maxID: 200 }] }, { interface: "cn2-br" }],
  [{ type: "bridge" }, { interface: "cni0" }],
  [
    { type: "cnv-bridge", bridge: "br1", vlan: "7" },
    { interface: "br1", vlan: 7 },
  ],
  [{ plugins: [{ type: "macvlan", master: "eth0.30", mode: "bridge" }, { type: "tuning" }] }, { interface: "eth0.30" }],
  ['\uFEFF{\r\n"type": "bridge", "bridge": "br1"}\r\n', { interface: "br1" }],
])("%j is on %j", (config, segment) => {
  expect(resolve(config)).toEqual({ segment });
});

test.each([
  [{ type: "ovs", bridge: "br1" }, "UnsupportedAttachment", '"ovs"'],
  [{ type: "macvlan" }, "UnsupportedAttachment", "no master"],
  [{ type: "macvlan", master: "eth0", mode: "private" }, "UnsupportedAttachment", "mode"],
  [{ plugins: [null] }, "UnsupportedAttachment", "type"],
  [{ type: "bridge", bridge: "a-name-that-is-too-long" }, "AttachmentInvalid", "a-name-that"],
  [{ type: "bridge", vlan: 5000 }, "AttachmentInvalid", "5000"],
  [{ plugins: 3 }, "AttachmentInvalid", "JSON"],
  ["null", "AttachmentInvalid", "JSON"],
  ["", "AttachmentInvalid", "no spec.config"],
])("%j is refused as %s", (config, reason, cause) => {
  expect(resolve(config)).toEqual({ problem: { reason, message: expect.stringContaining(cause) } });
});

test("an attachment with its own IPAM is served, with a warning", () => {
  expect(resolve({ type: "bridge", bridge: "br1", ipam: { type: "host-local" } })).toMatchObject({
    segment: { interface: "br1" },
    problem: { reason: "AttachmentHasIPAM" },
  });
});

test("the pool's own interface comes first", () => {
  expect(segmentOf({ interface: "br0", vlan: 0 }, "default/net", undefined)).toEqual({ segment: { interface: "br0" } });
});
