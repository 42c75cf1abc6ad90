import { expect, test } from "vitest";
import { parse } from "yaml";
import { installArguments } from "./arguments.js";
import { cloudConfig } from "./cloud-config.js";
import { peerAddress, peersOf } from "./control-plane.js";
import { ignition } from "./ignition.js";
import { clusterConfig } from "./k0s-config.js";
import { k0sVersion, plan } from "./plan.js";
import { Shares } from "./shares.js";
import { hasArrived } from "./subject.js";

const setup = {
  role: "worker",
  name: "c",
  endpointHost: "api",
  joinToken: "T",
  files: [],
  spec: { version: "1.33.1" },
};
const custom = (text) => () => cloudConfig(plan(setup), text);
const butane =
  (additionalConfig, version = "1.4.0") =>
  () =>
    ignition(plan(setup), { variant: "fcos", version, additionalConfig });

test.each([
  ["1.33.1", "v1.33.1+k0s.0"],
  ["v1.33.1-k0s.2", "v1.33.1+k0s.2"],
  ["v1.34.0-rc.1+k0s.1", "v1.34.0-rc.1+k0s.1"],
])("version %s is %s", (given, wanted) => expect(k0sVersion(given)).toBe(wanted));

test.each([
  [[], { machine: "m", useSystemHostname: true }, ["--labels=k0smotron.io/machine-name=m"]],
  [
    ["--kubelet-extra-args=--hostname-override=x"],
    { machine: "m".repeat(64) },
    ["--kubelet-extra-args=--hostname-override=x"],
  ],
  [["--debug"], {}, ["--debug"]],
])("arguments %j", (args, node, wanted) => expect(installArguments(args, node)).toEqual(wanted));

test.each([
  ["no version to download", () => plan({ ...setup, spec: {} })],
  ["--flag=value", () => plan({ ...setup, spec: { args: ["--labels a=b"] } })],
  ["written twice", () => plan({ ...setup, files: [{ path: "/etc//k0s.token", mode: 0, content: "" }] })],
  ["written twice", custom("write_files: [{path: /etc/k0s.token}]")],
  ["Jinja", custom("## template: jinja\n#cloud-config\na: hidden")],
  ["must be a YAML mapping", custom("#!/bin/sh\necho hidden")],
  ["in line 2", custom("hidden: 1\nhidden: 2")],
  ["alias", custom("a: *hidden")],
  ["must be a list", custom("runcmd: hidden")],
  ["Quote it", custom("runcmd:\n- echo hidden: b")],
  ["must be one of", butane("", "9.0.0")],
  ["uses trees", butane("storage: {trees: [hidden]}")],
  ["only the sections", butane("hidden: 1")],
  ["version 3", butane('{"ignition": {"version": "2.3.0"}}')],
])("refuses with %j, and quotes nothing", (message, attempt) => {
  expect(attempt).toThrow(message);
  expect(attempt).not.toThrow("hidden");
});

test.each(["", "#cloud-config\n", "---\n", "{}", "runcmd:\nwrite_files:\n"])("custom data %j changes nothing", (text) =>
  expect(parse(custom(text)())).toEqual(parse(custom(undefined)())),
);

test.each([
  [{ api: { externalAddress: "own", sans: ["a"] } }, { externalAddress: "own", sans: ["a", "api"] }],
  [{ network: { nodeLocalLoadBalancing: { enabled: true } } }, { sans: ["api"] }],
])("the certificate names the endpoint with %j", (spec, api) =>
  expect(clusterConfig({ spec }, "api").spec.api).toEqual(api),
);

test("the peer to join does not depend on the order of Machines", () => {
  const machine = (name, phase, ...addresses) => ({
    metadata: { name, labels: { "cluster.x-k8s.io/control-plane": "" } },
    spec: { clusterName: "lab" },
    status: { phase, addresses: addresses.map((address) => ({ type: "InternalIP", address })) },
  });
  const all = [
    machine("a", "Pending", "10.0.0.1"),
    machine("b", "Running", "fd00::2", "10.0.0.2"),
    machine("c", "Running", "10.0.0.3"),
  ];
  for (const order of [all, all.toReversed()]) expect(peerAddress(peersOf(machine("self"), order))).toBe("10.0.0.2");
});

test.each([
  ["worker", [], false],
  ["controller", ["--enable-worker"], false],
  ["controller", [], true],
])("a provisioned %s with %j and no Node is done with its token: %s", (role, args, wanted) =>
  expect(hasArrived({ role, config: { spec: { args } }, machine: { spec: { providerID: "metal://a" } } })).toBe(wanted),
);

test("a cluster whose work hangs holds only its share of the workers", async () => {
  const woken = [];
  const shares = new Shares(1, (key) => woken.push(key));
  let finish;
  const hung = shares.run("down", "a", "busy", () => new Promise((resolve) => (finish = resolve)));
  expect(await shares.run("down", "b", "busy", async () => "done")).toBe("busy");
  expect(await shares.run("up", "c", "busy", async () => "done")).toBe("done");
  finish();
  await hung;
  expect(woken).toEqual(["b"]);
});
