import { expect, test } from "vitest";
import { hold, restore } from "./tolerations.js";

const any = { operator: "Exists", effect: "NoExecute" };
const unreachable = { ...any, key: "node.kubernetes.io/unreachable" };
const notReady = { ...any, key: "node.kubernetes.io/not-ready" };
const equal = { key: unreachable.key, effect: "NoExecute" };
const timed = (toleration, tolerationSeconds = 60) => ({ ...toleration, tolerationSeconds });
const taint = ({ key }) => ({ key, effect: "NoExecute" });

test.each([
  ["clears unreachable alone", [timed(notReady), timed(unreachable)], [], [timed(notReady), unreachable]],
  ["keeps zero seconds", [timed(unreachable, 0)], [], [unreachable]],
  ["reads a missing operator as Equal", [timed(equal)], [], [equal]],
  ["clears only the first match", [timed(unreachable, 5), timed(unreachable)], [], [unreachable, timed(unreachable)]],
  ["clears a keyless one", [timed(any), timed(unreachable)], [taint(unreachable)], [any, timed(unreachable)]],
  ["clears it if another times not-ready", [timed(notReady), timed(any)], [taint(notReady)], [timed(notReady), any]],
  ["leaves it while it times another taint", [timed(any)], [taint(notReady)], undefined],
  ["leaves an endless one", [{ operator: "Exists" }, timed(unreachable)], [], undefined],
  ["leaves one for another value", [timed({ ...equal, value: "x" })], [], undefined],
  ["leaves a pod that has none", [timed(notReady)], [], undefined],
  ["leaves numbers that it cannot write back", [timed(notReady, 2 ** 63), timed(unreachable)], [], undefined],
])("%s", (_name, tolerations, taints, wanted) => {
  const held = hold({ tolerations }, taints);
  expect(held).toEqual(wanted ? { tolerations: wanted, saved: expect.any(String) } : { tolerations });
  expect(hold(held, taints)).toEqual(held);
  expect(restore(held)).toEqual({ tolerations });
});

test("edits made during a hold are kept", () => {
  const { saved } = hold({ tolerations: [timed(unreachable)] }, []);
  const edited = { tolerations: [timed(unreachable, 9)], saved };
  expect(restore(edited).tolerations).toEqual(edited.tolerations);
  expect(restore(hold(edited, [])).tolerations).toEqual(edited.tolerations);
  expect(restore({ tolerations: [notReady, unreachable], saved }).tolerations).toEqual([notReady, timed(unreachable)]);
});

test.each(["", "{", "null", "7", JSON.stringify(timed(unreachable, "7"))])("the record %j is dropped", (saved) => {
  expect(restore({ tolerations: [unreachable], saved })).toEqual({ tolerations: [unreachable] });
});
