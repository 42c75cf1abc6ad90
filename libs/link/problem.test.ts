import { constants } from "node:os";
import { expect, test } from "vitest";
import { SystemError } from "./libc.js";
import { attempt } from "./problem.js";

test.each([
  ["EOPNOTSUPP", "MissingKernelFeature", "lacks veth"],
  ["ENOENT", "MissingKernelFeature", "lacks veth"],
  ["EPERM", "MissingCapability", "NET_ADMIN"],
  ["ENODEV", "InterfaceNotFound", "gone"],
  ["EINVAL", "KernelRefused", "cannot add a port (EINVAL)"],
] as const)("%s is explained as %s", (code, reason, text) => {
  const refused = () => {
    throw new SystemError("netlink", constants.errno[code]);
  };
  expect(() => attempt({ action: "add a port", module: "veth" }, refused)).toThrow(
    expect.objectContaining({ reason, message: expect.stringContaining(text) }),
  );
});
