import { expect, test } from "vitest";
import { Company } from "./company.js";
import { DECLINE_MS, Evidence, MAX_DECLINES, MAX_MACHINES, MAX_SERVERS, MAX_UNANSWERED } from "./evidence.js";
import { describeOffer } from "./offer.js";
import { bounded } from "./prober.js";
import { BURST, REFILL_MS, WriteLimit } from "./write-limit.js";

const always = () => true;
const times = (count, make) => Array.from({ length: count }, (_, i) => make(i));
const server = (n, offer = "10.0.0.9") => ({ address: `10.0.0.${n}`, mac: "02:00:00:00:00:01", offer });

test.for([
  ["stays through three unanswered probes", MAX_UNANSWERED, undefined, true, 1],
  ["then expires", MAX_UNANSWERED + 1, undefined, true, undefined],
  ["stays while it answers", 50, 7, true, 1],
  ["is not kept by another MAC's answers", 50, 8, true, undefined],
  ["goes at once when the address becomes its own", 1, 7, false, undefined],
])("a machine %s", ([, rechecks, answering, amiss, left]) => {
  const evidence = new Evidence();
  evidence.addMachine(1, 7);
  for (let i = 0; i < rechecks; i++) {
    evidence.recheckMachines(() => amiss);
    if (answering) evidence.refresh(1, answering);
  }
  expect(evidence.facts().machines?.length).toBe(left);
});

test("a server's changing offers change nothing, and its silence ends the finding", () => {
  const evidence = new Evidence();
  evidence.addServer(server(1));
  evidence.askServers();
  evidence.addServer(server(1, "10.0.0.10"));
  times(MAX_UNANSWERED, () => evidence.askServers());
  expect(evidence.facts().servers).toEqual([server(1)]);
  evidence.askServers();
  expect(evidence.isEmpty).toBe(true);
});

test.for([
  [DECLINE_MS - 1, true, false],
  [DECLINE_MS, true, true],
  [1, false, true],
])("%i ms after a DECLINE, with the address held: %s, it is over: %s", ([now, held, over]) => {
  const evidence = new Evidence();
  evidence.addDecline(1, 7, 0);
  evidence.expireDeclines(now, () => held);
  expect(evidence.isEmpty).toBe(over);
});

test("lists are bounded, and a full one still takes a serverIP", () => {
  const evidence = new Evidence();
  for (let i = 1; i < 250; i++) {
    evidence.addMachine(i, i);
    evidence.addDecline(i, i, 0);
    evidence.addServer(server(i));
  }
  evidence.addMachine(999, 999, { isServerIP: true, first: true });
  const { machines, declines, servers } = evidence.facts();
  expect([machines.length, declines.length, servers.length]).toEqual([MAX_MACHINES, MAX_DECLINES, MAX_SERVERS]);
  expect(machines[0]).toMatchObject({ address: "0.0.3.231", first: true });
  const all = bounded([...times(100, (vlan) => ({ vlan, machines })), { vlan: 100, machines, isolated: true }]);
  expect(all).toHaveLength(33);
  expect(all.at(-1)).toEqual({ vlan: 100, isolated: true });
});

test("a MAC that answers for everything is a proxy, and gets no address or serverIP", () => {
  const evidence = new Evidence();
  evidence.addMachine(1, 7, { isServerIP: true, first: true });
  expect(evidence.yields(1)).toBe(true);
  times(500, (i) => evidence.addMachine(i + 2, 7));
  evidence.addMachine(900, 8);
  expect(evidence.yields(1)).toBe(false);
  expect(evidence.facts()).toEqual({
    proxies: ["00:00:00:00:00:07"],
    machines: [{ address: "0.0.3.132", mac: "00:00:00:00:00:08" }],
  });
});

test("restored findings are the same, and expire", () => {
  const use = { address: "10.0.0.5", mac: "02:00:00:00:00:05" };
  const facts = { servers: [server(1)], machines: [use], proxies: ["02:00:00:00:00:07"], declines: [use] };
  const evidence = new Evidence();
  evidence.restore(facts, 0);
  expect(evidence.facts()).toEqual(facts);
  times(MAX_UNANSWERED + 1, () => [evidence.recheckMachines(always), evidence.askServers()]);
  evidence.expireDeclines(DECLINE_MS, always);
  expect(evidence.isEmpty).toBe(true);
});

test.for([
  ["Speaker", false, 12],
  ["Speaker", true, 44],
  ["Standby", false, 44],
  ["Alone", false, undefined],
])("a %s that has heard another (%s) is isolated after %s s of silence", ([role, heard, seconds]) => {
  const company = new Company(0);
  company.heard = heard;
  const isolatedAt = times(100, (i) => i * 4).find((now) => {
    company.recheck(now, role, 30);
    return company.isIsolated;
  });
  expect(isolatedAt).toBe(seconds);
  company.heard = true;
  expect(company.isIsolated).toBe(false);
});

test("findings that change every second are written at the limit's rate", () => {
  const limit = new WriteLimit();
  const written = times(3600, (i) => i * 1000).filter((now) => limit.take(now));
  expect(written.slice(0, BURST)).toEqual(times(BURST, (i) => i * 1000));
  expect(written).toHaveLength(BURST + 3_600_000 / REFILL_MS - 1);
});

test.for([
  [3, Buffer.of(10, 0, 0, 1), /^10\.0\.0\.9; Router 10\.0\.0\.1$/],
  [3, Buffer.of(10, 0, 0), / 0x0a0000$/],
  [51, Buffer.of(0, 0, 14, 16), / 3600$/],
  [15, Buffer.from('\x1b[2J\n"é'), / "\?\[2J\?\\"\?\?"$/],
  [224, Buffer.alloc(1000), /Option 224 0x0{96}$/],
])("option %i of a foreign offer is shown as harmless text", ([code, value, text]) => {
  expect(describeOffer({ address: "10.0.0.9", options: new Map([[code, value]]) })).toMatch(text);
});
