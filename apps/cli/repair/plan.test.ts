import { expect, test } from "vitest";
import { BLOCKS_ANNOTATION } from "#api/names";
import { formatAddress, toAddress } from "#ipam/address";
import { Book } from "#ipam/book";
import { parsePool } from "#ipam/pool";
import { planRebuild } from "./plan.js";

const [A, B] = ["52:54:00:00:00:0a", "52:54:00:00:00:0b"];
const at = (host) => host && toAddress(`10.0.0.${host}`);
const demand = (name, mac, shown, asked) => ({
  owner: `Claim/default/${name}/eth0`,
  network: "default/lab",
  role: "claim",
  mac,
  bound: at(shown),
  address: at(asked),
  created: name,
});
const reserve = (host, macAddress) => [{ address: `10.0.0.${host}`, macAddress }];

test.each([
  ["a holder that asks for another address", [demand("a", A, 9, 20)], [], { held: [`10.0.0.9 ${A}`] }],
  ["a holder of an address reserved for another", [demand("a", A, 9)], reserve(9, B), { held: [`10.0.0.9 ${A}`] }],
  ["a holder whose MAC is reserved elsewhere", [demand("a", A, 9)], reserve(20, A), { held: [`10.0.0.9 ${A}`] }],
  ["one MAC twice", [demand("b", A, 8), demand("a", A, 9)], [], { held: [`10.0.0.9 ${A}`, "10.0.0.8 undefined"] }],
  [
    "one address twice",
    [demand("b", B, 9), demand("a", A, 9)],
    [],
    { held: [`10.0.0.9 ${A}`], lost: /default\/b shows/ },
  ],
  ["an address that no pool gives", [demand("a", A, 255)], [], { held: [], lost: /no pool can give/ }],
  ["no status", [demand("a", A)], [], { held: [], lost: /No status names/, unknown: ["Claim default/a"] }],
  [
    "no status but a free static address",
    [demand("a", A, 9), demand("b", B, undefined, 8)],
    [],
    { held: [`10.0.0.9 ${A}`] },
  ],
])("%s", (_name, demands, reservations, { held, lost, unknown = [] }) => {
  const pool = parsePool({
    metadata: { name: "lab", namespace: "default", annotations: { [BLOCKS_ANNOTATION]: "default/lab: 10.0.0.0/24" } },
    spec: { networkName: "lab", ipv4Config: { cidr: "10.0.0.0/24", reservations } },
  });
  const plan = planRebuild([pool], new Book(), demands, 0);
  const [{ lines, losses }] = plan.rebuilds;
  expect(lines.map(({ address, entry }) => `${formatAddress(address)} ${entry.mac}`)).toEqual(held);
  expect(losses).toEqual(lost ? [expect.stringMatching(lost)] : []);
  expect(plan.unknown).toEqual(unknown);
});
