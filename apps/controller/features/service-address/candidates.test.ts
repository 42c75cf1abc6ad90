import { expect, test } from "vitest";
import { chooseCandidates, type Member, whyNone } from "./candidates.js";
import { plan } from "./plan.js";

const cidr = "10.0.0.0/24";
const STATES = {
  up: {},
  silent: { ready: "Unknown" },
  broken: { ready: "False" },
  unheard: { report: undefined },
  elsewhere: { report: { cidr } },
  down: { report: { cidr, interface: "br0", problem: "br0 is down" } },
};

/** From text such as `a b:silent`. */
function membersOf(text: string) {
  const members = (text.match(/\S+/g) ?? []).map((word): Member => {
    const [name = "", state = "up"] = word.split(":");
    return { name, ready: "True", report: { cidr, interface: "br0" }, ...STATES[state as keyof typeof STATES] };
  });
  return new Map(members.map((member) => [member.name, member]));
}

test.each<[string, string, string, string, Record<string, boolean>?]>([
  ["only nodes on the network", "a:unheard b:elsewhere c:down d", "", "d"],
  ["Ready nodes first", "a:broken b", "", "ba"],
  ["incumbents keep their order", "a b c", "cb", "cba"],
  ["a cut-off site changes nothing", "a:silent b:silent c:silent", "bca", "bca"],
  ["an incumbent with no report stays", "a:unheard b", "ab", "ab"],
  ["one that left the network or the scope goes", "a:elsewhere b:down c", "abxc", "c"],
  ["at most five", "a b c d e f", "fedcba", "fedcb"],
  ["room is made for a second Ready node", "a:silent b:silent c:silent d:silent e f", "abcde", "abcef"],
  ["Local: only nodes with a ready endpoint", "a b c", "abc", "c", { b: false, c: true }],
  ["Local: a cut-off node's endpoint still counts", "a:silent b:silent c", "ab", "ac", { a: false, c: true }],
])("%s", (_name, members, before, want, endpoints) => {
  const local = endpoints && new Map(Object.entries(endpoints));
  expect(chooseCandidates("10.0.0.9", membersOf(members), before.split(""), local).join("")).toBe(want);
});

test("addresses spread over the nodes, whatever order those come in", () => {
  const firsts = (members: string) =>
    Array.from({ length: 90 }, (_, n) => chooseCandidates(`10.0.0.${n}`, membersOf(members), [])[0]);
  expect(firsts("a b c")).toEqual(firsts("c a b"));
  for (const node of "abc") expect(firsts("a b c").filter((first) => first === node).length).toBeGreaterThan(15);
});

test.each([
  ["", "NoNode", "Label its nodes"],
  ["a b:down", "NoLocalEndpoint", "Run a pod there"],
  ["a:down b:elsewhere", "InterfaceUnusable", "a: br0 is down"],
  ["a:elsewhere", "NoNodeOnNetwork", cidr],
  ["a:elsewhere b:unheard", "NoAgent", "runs on b"],
])("with no candidate among %j, the reason is %s", (members, reason, words) => {
  const message = expect.stringContaining(words);
  expect(whyNone(cidr, [...membersOf(members).values()], true)).toEqual({ reason, message });
});

test("a plan asks every member about the network, and a second plan changes nothing", () => {
  const wanted = [{ service: "x/web", address: "10.0.0.9", scope: { cidr, members: membersOf("a b:unheard") } }];
  const { orders, problems } = plan(wanted, new Map());
  expect(Object.fromEntries(orders)).toEqual({
    a: [{ cidr, addresses: [{ address: "10.0.0.9", service: "x/web", rank: 0 }] }],
    b: [{ cidr }],
  });
  expect(plan(wanted, orders)).toEqual({ orders, problems });
});

test.each([
  ["x/web", []],
  ["x/other", ["AddressShared"]],
])("one address at two sites, for x/web and %s", (service, reasons) => {
  const at = (site: string) => ({ address: "10.0.0.9", scope: { cidr, site, members: membersOf(site) } });
  const wanted = [
    { service: "x/web", ...at("a") },
    { service, ...at("b") },
  ];
  const { problems } = plan(wanted, new Map());
  expect(problems.get("x/web")?.map(({ reason }) => reason)).toEqual(reasons);
});
