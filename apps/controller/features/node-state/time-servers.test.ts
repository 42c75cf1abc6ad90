import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { TimeServers } from "./time-servers.js";

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

/** What is served after the resolver has given each answer in turn, an hour apart. An empty answer is a failure. */
async function after(answers, served) {
  const pending = [...answers];
  const servers = new TimeServers(
    () => {},
    async () => (pending[0].length > 0 ? pending[0] : Promise.reject(new Error("ENOTFOUND"))),
  );
  const ask = () => servers.addressesFor(["10.0.0.1", "time.example"], served);
  let result;
  for (; pending.length > 0; pending.shift()) {
    ask();
    await vi.advanceTimersByTimeAsync(0);
    result = ask();
    await vi.advanceTimersByTimeAsync(3_600_000);
  }
  return result;
}

test.for([
  ["a name gives up to four addresses", [["e", "d", "c", "b", "a"]], ["a", "b", "c", "d"], []],
  ["a name that does not resolve is left out", [[]], [], ["time.example"]],
  ["and is tried again", [[], ["a"]], ["a"], []],
  ["a failing resolver loses nothing", [["a"], []], ["a"], []],
  [
    "a round robin changes nothing",
    [
      ["a", "b"],
      ["b", "c"],
    ],
    ["a", "b"],
    [],
  ],
  ["a name that has moved is followed", [["a"], ["b"]], ["b"], []],
])("%s", async ([, answers, addresses, unresolved]) => {
  expect(await after(answers)).toMatchObject({ addresses: ["10.0.0.1", addresses].flat(), unresolved });
});

test("what is being served stays until the resolver answers", () => {
  const servers = new TimeServers(
    () => {},
    () => new Promise(() => {}),
  );
  expect(servers.addressesFor(["time.example"], ["a"])).toEqual({
    addresses: ["a"],
    unresolved: [],
    recheckMs: 30_000,
  });
  expect(servers.addressesFor(["10.0.0.1"], ["a"])).toEqual({ addresses: ["10.0.0.1"], unresolved: [] });
});
