import { expect, test } from "vitest";
import { tally, versionIn, versionStatus, versionVerdicts } from "./versions.js";

test.each([
  [["v1.34.0+k0s", "unknown"], undefined, "UpToDate", "WithinSkew"],
  [["v1.34.1", "v1.32.9"], undefined, "KubeletsBehind", "WithinSkew"],
  [["v1.31.0"], undefined, "KubeletsBehind", "KubeletsTooOld"],
  [[], "2", "ApplyingRelease", "WithinSkew"],
])("kubelets %j and release %s", (kubelets, release, ...reasons) => {
  const verdicts = versionVerdicts({ spec: { release } }, "v1.34.1", tally(kubelets));
  expect(Object.values(verdicts).map(({ reason }) => reason)).toEqual(reasons);
});

test("what the guest reports is bounded", () => {
  for (const odd of ["v1.2.3\u001b[2J", `v1.2.3-${"x".repeat(99)}`, 7]) expect(versionIn(odd)).toBe("unknown");
  const many = Array.from({ length: 30 }, (_, n) => `v1.30.${n}`);
  const status = { versionStatus: { history: many.map((version) => ({ version })) } };
  const { kubelets, history } = versionStatus({ spec: {}, status }, "v1.31.0", tally([...many, "v1.30.7"]), 0);
  expect([kubelets.length, kubelets[0]]).toEqual([10, { version: "v1.30.7", nodes: 2 }]);
  expect([history.length, history[0]]).toEqual([10, { version: "v1.31.0", since: "1970-01-01T00:00:00Z" }]);
});
