import { afterEach, expect, test, vi } from "vitest";
import { daemonFlags } from "./daemon.js";
import { parseFlags, switchFlag } from "./flags.js";
import { registryFlags, workersOf } from "./registry.js";

const features = [
  { name: "pool", aliases: ["pools"], workers: 4 },
  { name: "node-state", workers: 8, flags: { noDhcp: switchFlag("") } },
  { name: "extra", workers: 1, offByDefault: true },
];
const program = { name: "test", description: "", flags: { ...daemonFlags(9000), ...registryFlags(features) } };

function parse(line, env = {}, check) {
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  return parseFlags({ ...program, check }, line.split(" ").filter(Boolean));
}
afterEach(() => vi.unstubAllEnvs());

test.for([
  ["", {}, { logLevel: "info", noDhcp: false, namespace: undefined, httpAddress: { host: "127.0.0.1", port: 9000 } }],
  ["--no-dhcp --log-level DEBUG", {}, { noDhcp: true, logLevel: "debug" }],
  ["--namespace=a --namespace=b", {}, { namespace: "b" }],
  ["--http-address :80", {}, { httpAddress: { host: "0.0.0.0", port: 80 } }],
  ["--http-address [::1]:80", {}, { httpAddress: { host: "::1", port: 80 } }],
  [
    "",
    { BERTH_NO_DHCP: "True", BERTH_LOG_LEVEL: "warn", BERTH_NAMESPACE: "" },
    { noDhcp: true, logLevel: "warn", namespace: undefined },
  ],
  [
    "--no-dhcp=false --log-level=error",
    { BERTH_NO_DHCP: "1", BERTH_LOG_LEVEL: "nonsense" },
    { noDhcp: false, logLevel: "error" },
  ],
])("%j with the environment %j", ([line, env, values]) => {
  expect(parse(line, env).values).toMatchObject(values);
});

test("all errors come together, each with its source", () => {
  const line = "stray --bogus --kubeconfig --http-address=80 --namespace=A --threadiness 0 --no-dhcp=maybe";
  expect(parse(line, { BERTH_LOG_LEVEL: "loud" }, () => ["a check failed"]).errors).toEqual([
    "stray: only flags are taken",
    "--bogus: no such flag",
    "--kubeconfig: needs a value",
    '--namespace: "A" is not a namespace\'s name',
    '--http-address: "80" is not host:port, such as 127.0.0.1:8080 or :8080',
    '--log-level (BERTH_LOG_LEVEL): "loud" is not one of trace, debug, info, warn, error',
    '--threadiness: "0" is not a whole number from 1 to 256',
    '--no-dhcp: "maybe" is neither true nor false',
    "a check failed",
  ]);
});

test.for([
  ["*", ["pool", "node-state"]],
  ["*,extra", ["pool", "node-state", "extra"]],
  ["-pools,*", ["node-state"]],
  ["*,-pool", ["node-state"]],
  ["extra,pools,pool,", ["pool", "extra"]],
])("--controllers %s runs %j", ([list, names]) => {
  expect(parse(`--controllers ${String(list)}`).values.controllers.map(({ name }) => name)).toEqual(names);
});

test.for([
  ["-pool", [/enables nothing.*"\*,-name"/]],
  ["", [/enables nothing/]],
  ["*,-pool,-node-state", [/enables nothing/]],
  [
    "pool,-pools,-nope",
    [/"pool" is switched both on and off/, /"nope" is not a controller \(there are: pool, node-state, extra\)/],
  ],
])("--controllers=%s is refused", ([list, errors]) => {
  expect(parse(`--controllers=${String(list)}`).errors).toEqual(errors.map((error) => expect.stringMatching(error)));
});

test.for([
  ["", {}, [4, 8, 1]],
  ["--threadiness=2", {}, [2, 2, 2]],
  ["--threadiness=2 --concurrent-node-state-workers=5", { BERTH_CONCURRENT_EXTRA_WORKERS: "3" }, [2, 5, 3]],
])("%j with the environment %j gives the workers %j", ([line, env, counts]) => {
  const { values } = parse(line, env);
  expect(features.map((feature) => workersOf(feature, values))).toEqual(counts);
});

test.for(["0", "-1", "1.5", "257", "many"])("%s workers are refused", (count) => {
  expect(parse(`--concurrent-pool-workers ${count}`).errors).toEqual([
    `--concurrent-pool-workers: "${count}" is not a whole number from 1 to 256`,
  ]);
});
