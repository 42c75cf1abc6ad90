import { expect, test } from "vitest";
import type { IPPool } from "#api/kinds";
import { toAddress } from "#ipam/address";
import type { LoadBalancer } from "./load-balancer.js";
import {
  ALLOCATED_CONDITION,
  allocationsOf,
  formatAllocations,
  ownerOf,
  parseSlot,
  wishesOf,
} from "./service-slots.js";

const pools = new Map(
  ["one", "two"].map((name, n) => {
    const spec = { networkName: `default/${name}`, ipv4Config: { cidr: `10.0.${n}.0/24` } };
    return [`default/${name}`, { metadata: { namespace: "default", name }, spec } as IPPool];
  }),
);
const sites = new Map(
  Object.entries({ a: "default/one", b: "default/two", bare: undefined }).map(([name, servicePool]) => [
    name,
    { metadata: { name }, spec: { servicePool } },
  ]),
);

type Asked = { pool?: string; sites?: string } & LoadBalancer["spec"];

function service({ pool, sites: names, ...spec }: Asked, name = "web"): LoadBalancer {
  const given = Object.entries({ "berth.dev/pool": pool, "berth.dev/sites": names });
  const annotations = Object.fromEntries(given.flatMap(([key, text]) => (text === undefined ? [] : [[key, text]])));
  return { metadata: { namespace: "default", name, annotations }, spec };
}
const wishes = (asked: Asked) => wishesOf(service(asked), { pools, sites });

test.each<[Asked, Asked]>([
  ...["default/one", " one ", "one\r\n", "\uFEFFone", "Default/ONE"].map((pool): [Asked, Asked] => [
    { pool },
    { pool: "one" },
  ]),
  ...["b,a", " a , b, ", "a b", "a\r\nb\r\n", "A,B", "a,b,a", "\uFEFFa,b", "*", " * ", "*,a"].map(
    (names): [Asked, Asked] => [{ sites: names }, { sites: "a,b" }],
  ),
  [{ pool: "one", sites: " " }, { pool: "one" }],
])("%j means %j", (typed, clean) => {
  const { slots, problem } = wishes(typed);
  expect({ slots, problem }).toEqual({ slots: wishes(clean).slots });
  expect(slots[0]?.demand?.pool).toBe("default/one");
});

test.each<[Asked, string, string]>([
  [{}, "NoAnnotation", "berth.dev/pool"],
  [{ pool: "", sites: "," }, "NoAnnotation", "berth.dev/sites"],
  [{ pool: "one", sites: "a" }, "InvalidAnnotation", "both set"],
  [{ pool: "one,two" }, "InvalidAnnotation", 'berth.dev/pool: "one,two"'],
  [{ pool: "a/b/c" }, "InvalidAnnotation", "namespace/name"],
  [{ sites: '["a"]' }, "InvalidAnnotation", "with commas"],
  [{ sites: "shop-*" }, "InvalidAnnotation", '"shop-*"'],
  [{ sites: "a\u001b[2J" }, "InvalidAnnotation", "\\u001b"],
  [{ sites: Array.from({ length: 5001 }, (_, n) => n).join() }, "InvalidAnnotation", "at most 5000"],
  [{ pool: "one", ipFamilies: ["IPv6"] }, "NotIPv4", "spec.ipFamilies"],
  [{ pool: "one", loadBalancerIP: "10.0.1.5" }, "AddressOffSubnet", "spec.loadBalancerIP"],
  [{ pool: "one", loadBalancerIP: "10.0.0" }, "AddressOffSubnet", '"10.0.0"'],
])("refusal %#", (asked, reason, words) => {
  expect(wishes(asked).problem).toEqual({ reason, message: expect.stringContaining(words) });
});

test("a site in trouble holds up no other", () => {
  const { slots } = wishes({ sites: "a,bare,missing" });
  expect(slots.map(({ demand, problem }) => demand?.network ?? problem?.reason)).toEqual([
    "default/one",
    "NoServicePool",
    "NoSite",
  ]);
});

test("loadBalancerIP is asked of the site whose subnet has it", () => {
  const { slots } = wishes({ sites: "*", loadBalancerIP: " 10.0.1.5" });
  expect(slots.map(({ demand }) => demand?.address)).toEqual([undefined, toAddress("10.0.1.5")]);
});

test.each<[string, Asked, string, string | undefined, boolean]>([
  ["a typing error", { sites: "a;b" }, "default/one", "a", true],
  ["a named Site that is missing", { sites: "gone" }, "default/one", "gone", true],
  ["a pool that is missing", { pool: "gone" }, "default/gone", undefined, true],
  ["a site that is no longer named", { sites: "b" }, "default/one", "a", false],
  ["a pool that is no longer named", { pool: "two" }, "default/one", undefined, false],
  ["no annotation", {}, "default/one", undefined, false],
])("whether an address is kept through %s", (_name, asked, pool, site, kept) => {
  expect(wishes(asked).awaits({ pool, site })).toBe(kept);
});

test("the status remembers each address, and the owner its slot", () => {
  const all = [
    { address: "10.0.0.5", pool: "default/one", site: "a" },
    { address: "10.0.0.5", pool: "default/two" },
  ];
  const shown = { type: ALLOCATED_CONDITION, status: "True", reason: "", lastTransitionTime: "" } as const;
  const web = { ...service({ sites: "a" }), status: { conditions: [{ ...shown, message: formatAllocations(all) }] } };
  expect(allocationsOf(web)).toEqual(all);
  expect(wishesOf(web, { pools, sites }).slots[0]?.demand?.bound).toBe(toAddress("10.0.0.5"));
  for (const { pool, site } of all) expect(parseSlot(ownerOf(web, { pool, site }))).toEqual({ pool, site });
});
