// What a machine makes of the data: read by cloud-init's and Ignition's own code, and run by a real shell.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { scratchFolder } from "#sandbox/isolation";
import { Process, run } from "#sandbox/process";
import { cloudConfig } from "../../../apps/controller/features/bootstrap/cloud-config.js";
import { ignition } from "../../../apps/controller/features/bootstrap/ignition.js";
import { plan } from "../../../apps/controller/features/bootstrap/plan.js";
import { needs } from "../../harness/needs.js";

const AWKWARD = `it's "$HOME" \`id\` $(id) {{ ds.x }} {% y %} \\n *\n second line # é 🚢\t\u0085\u2028\x7f`;
const BINARY = Buffer.of(0, 255, 128);
const K0S = "/opt/k0s bin/k0s";
const NODE = ["--labels=k0smotron.io/machine-name=m1", "--kubelet-extra-args=--hostname-override=m1"];

const planFor = (spec, more = {}) =>
  plan({
    role: "worker",
    name: "m1-config",
    machine: "m1",
    ownerVersion: "v1.33.1",
    endpointHost: "api.example.com",
    joinToken: "TOKEN",
    files: [
      { path: "/etc/awkward: #1", mode: 0o644, content: AWKWARD },
      { path: "/etc/binary", mode: 0o600, content: BINARY },
    ],
    spec: { k0sInstallDir: dirname(K0S), ...spec },
    ...more,
  });

function saved(text) {
  const path = join(scratchFolder("data"), "data");
  writeFileSync(path, text);
  return path;
}

async function readByCloudInit(data) {
  needs("cloud-init");
  const reader = `import json, sys
from cloudinit import util
config = util.load_yaml(open(sys.argv[1], "rb").read())
json.dump({"config": config, "script": util.shellify(config["runcmd"])}, sys.stdout)`;
  const { config, script } = JSON.parse(await run(["/usr/bin/python3", "-c", reader, saved(data)]));
  const files = config.write_files.map(({ path, permissions, content, encoding }) => ({
    path,
    mode: typeof permissions === "string" ? Number.parseInt(permissions, 8) : permissions,
    content: Buffer.from(content, encoding ? "base64" : "utf8"),
  }));
  return { config, script, files };
}

const fromDataUrl = (url) => Buffer.from(url.split(",")[1], "base64");

/** Runs the script over empty folders of its own. k0s, curl, oras and systemctl only record their arguments. */
async function boot({ script, files }, failing = "") {
  const bin = scratchFolder("machine");
  const recorder = (then = "") => `#!/bin/sh
printf '%s\\0' "\${0##*/}" "$@" "" >> ${bin}/calls
[ "\${0##*/}" != "$FAILING" ] || exit 7
${then}\n`;
  const programs = {
    k0s: recorder(),
    note: recorder(),
    systemctl: recorder(),
    oras: recorder(`cp ${bin}/k0s "$4"`),
    curl: recorder(`if [ "$5" = -o ]; then cp ${bin}/k0s "$6"; else
echo 'note "$K0S_VERSION"; cp ${bin}/k0s "$K0S_INSTALL_PATH"'; fi`),
  };
  for (const [name, text] of Object.entries(programs)) writeFileSync(join(bin, name), text, { mode: 0o755 });
  writeFileSync(join(bin, "calls"), "");
  const machine = `set -e
for folder in /etc /opt /run /var/lib; do mount -t tmpfs tmpfs $folder; done
script=$1; shift
while [ $# -gt 0 ]; do install -D -m "$1" "$2" "$3"; shift 3; done
PATH=${bin}:$PATH sh "$script" || true
[ ! -e /run/cluster-api/bootstrap-success.complete ] || touch ${bin}/success`;
  const written = files.flatMap(({ path, mode, content }) => [mode.toString(8), saved(content), path]);
  await run(["unshare", "--mount", "sh", "-c", machine, "machine", saved(script), ...written], {
    env: { FAILING: failing },
  });
  const calls = readFileSync(join(bin, "calls"), "utf8").split("\0\0").slice(0, -1);
  return { calls: calls.map((call) => call.split("\0")), succeeded: existsSync(join(bin, "success")) };
}

const CUSTOM = `\ufeff#cloud-config\r
ssh_pwauth: no\r
write_files:\r
- {path: /etc/custom, permissions: '0640', content: "{{ x }}"}\r
runcmd:\r
- [note, "it's $custom", 010]\r
- note "$(cat /etc/custom)"\r
`;
const worker = {
  args: [`--profile=${AWKWARD}`, '--kubelet-extra-args="--v=2 --max-pods=9"', "--kubelet-extra-args", "--a='b'"],
  preK0sCommands: ["export WORD='a b' # a comment", "cd /etc"],
  postK0sCommands: ['note "$WORD" "$(cat k0s.token)" "$(stat -c %a k0s.token)"'],
};
const WORKER_CALLS = [
  ["curl", "-sSfL", "--retry", "5", "https://get.k0s.sh"],
  ["note", "v1.33.1+k0s.0"],
  [
    "k0s",
    "install",
    "worker",
    "--token-file",
    "/etc/k0s.token",
    NODE[0],
    `--profile=${AWKWARD}`,
    `${NODE[1]} --v=2 --max-pods=9 --a='b'`,
  ],
  ["systemctl", "start", "k0sworker"],
  ["note", "a b", "TOKEN", "600"],
];

describe("cloud-config", () => {
  test("passes cloud-init's schema, and carries files, arguments and custom data unchanged", async () => {
    const data = cloudConfig(planFor(worker), CUSTOM);
    const read = await readByCloudInit(data);
    const schema = new Process(["cloud-init", "schema", "--config-file", saved(data)]);
    expect(await schema.result()).toMatch(/^Valid/m);
    expect(data).toMatch(/^#cloud-config\n/);
    expect(read.config.ssh_pwauth).toBe(false);
    expect(read.files.map(({ content }) => content)).toEqual(
      ["{{ x }}", AWKWARD, BINARY, "TOKEN"].map((it) => Buffer.from(it)),
    );
    expect(await boot(read)).toEqual({
      calls: [...WORKER_CALLS, ["note", "it's $custom", "010"], ["note", "{{ x }}"]],
      succeeded: true,
    });
  });

  test.for([
    ["the download", {}, "curl", "curl"],
    ["k0s install", {}, "k0s", "k0s"],
    ["the service", {}, "systemctl", "systemctl"],
    ["a line of a command", { preK0sCommands: ["note 1\nfalse\nnote 2"] }, "", "note"],
    ["a list", { preK0sCommands: ["note 1", "false && true"] }, "", "note"],
    ["a command that turns -e off", { preK0sCommands: ["set +e; note 1; false"] }, "", "note"],
    ["a stray quote", { preK0sCommands: ["note 1", "echo 'a", "echo b'"] }, "", "note"],
    ["the last command", { postK0sCommands: ["false"] }, "", "systemctl"],
  ])("stops with no success file at a failure in %s", async ([, spec, failing, last]) => {
    const { calls, succeeded } = await boot(await readByCloudInit(cloudConfig(planFor(spec))), failing);
    expect([calls.at(-1)[0], succeeded]).toEqual([last, false]);
    expect(calls.filter(([name]) => name === last)).toHaveLength(1);
  });

  test("installs a joining controller from a URL", async () => {
    const downloadURL = "https://example.com/k0s?a=$b&c='{d}'";
    const spec = {
      downloadURL,
      args: ["--enable-worker"],
      workingDir: "/opt/it's",
      k0s: { metadata: { name: AWKWARD } },
    };
    const read = await readByCloudInit(cloudConfig(planFor(spec, { role: "controller" })));
    expect(JSON.parse(read.files.at(-1).content)).toMatchObject({
      ...spec.k0s,
      spec: { api: { externalAddress: "api.example.com" } },
    });
    const always = ["--force", "--enable-dynamic-config", "--env", "AUTOPILOT_HOSTNAME=m1-config"];
    const paths = ["--config", "/opt/it's/k0s.yaml", "--token-file", "/opt/it's/k0s.token"];
    expect(await boot(read)).toEqual({
      calls: [
        ["curl", "-sSfL", "--retry", "5", "--globoff", "-o", K0S, downloadURL],
        ["k0s", "install", "controller", ...always, NODE[0], "--enable-worker", NODE[1], ...paths],
        ["k0s", "start"],
      ],
      succeeded: true,
    });
  });

  test("installs an old controller from a registry, which stays in etcd at a plain shutdown", async () => {
    const spec = {
      version: "1.30.2",
      downloadURL: "oci://example.com/k0s@sha256:0",
      postK0sCommands: ["sh /etc/berth/etcd-leave.sh"],
    };
    const { calls, succeeded } = await boot(await readByCloudInit(cloudConfig(planFor(spec, { role: "controller" }))));
    expect(succeeded).toBe(true);
    expect(calls[0]).toEqual(["oras", "blob", "fetch", "--output", K0S, "example.com/k0s@sha256:0"]);
    expect(calls.slice(2).map((call) => call.slice(0, 2).join(" "))).toEqual([
      "k0s start",
      "systemctl enable",
      "k0s kubectl",
    ]);
  });
});

describe("Ignition", () => {
  const additionalConfig = `passwd: {users: [{name: core, ssh_authorized_keys: [key]}]}
storage: {files: [{path: /etc/extra, mode: 0640, contents: {inline: "$extra"}}]}`;

  test.for([
    ["fcos", "1.0.0", "3.0.0"],
    ["fcos", "1.3.0", "3.2.0"],
    ["flatcar", "1.0.0", "3.3.0"],
  ])("for %s %s is valid as %s, and its script makes the same calls", async ([variant, version, specification]) => {
    needs("ignition-validate");
    const data = ignition(planFor(worker), { variant, version, additionalConfig });
    const config = JSON.parse(data);
    const child = fromDataUrl(config.ignition.config.merge[0].source);
    expect(config.ignition.version).toBe(specification);
    for (const text of [data, child]) {
      const check = new Process(["ignition-validate", saved(text)]);
      expect([(await check.exited).code, check.output]).toEqual([0, ""]);
    }
    expect(JSON.parse(child.toString()).storage.files[0].mode).toBe(0o640);

    const files = config.storage.files.map((file) => ({ ...file, content: fromDataUrl(file.contents.source) }));
    const script = /^ExecStart=(.*)/m.exec(config.systemd.units[0].contents)[1];
    expect(files[0].content.toString()).toBe(AWKWARD);
    expect(await boot({ script, files })).toEqual({ calls: WORKER_CALLS, succeeded: true });
  });
});
