import { expect, test } from "vitest";
import { runProgramInVlanKernel } from "../../harness/vlan-kernel.js";

const only = (vlan: number) => [{ vlan, flags: ["PVID", "Egress Untagged"] }];

test("ports on a bridge that filters VLANs each live in their own", { timeout: 150_000 }, async () => {
  const seen = JSON.parse(await runProgramInVlanKernel(new URL("vlan.fixture.ts", import.meta.url)));

  expect(seen.vlans).toEqual([only(10), only(20), only(5), only(5)]);
  // A probe for 10 or 11 was sent in VLAN 10, and one for 110 by the port there; likewise for the other VLANs.
  expect(seen.heard).toEqual({
    ten: [10, 11],
    twenty: [20],
    native: [5],
    trunk: [105],
    trunk10: [11, 110],
    trunk20: [120],
    guest: [10, 110],
  });
  expect(seen.adopted).toEqual([true, true, true, true]);
  expect(seen.mended).toEqual(only(10));
  expect(seen.during).toEqual(seen.before);
  expect(seen.after).toEqual(seen.before);
});
