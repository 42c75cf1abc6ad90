import { hasCode, SystemError } from "./libc.js";

export type Reason =
  | "InterfaceNotFound"
  | "UnsupportedInterface"
  | "InvalidVlan"
  | "VlanNeedsBridge"
  | "VlanFilteringOff"
  | "NoDefaultVlan"
  | "MissingCapability"
  | "MissingKernelFeature"
  | "KernelRefused";

/** Why a segment cannot be reached from this host. The message includes the remedy. */
export interface Problem {
  reason: Reason;
  message: string;
}

export class LinkError extends Error implements Problem {
  readonly reason: Reason;

  constructor({ reason, message }: Problem, cause?: unknown) {
    super(message, { cause });
    this.reason = reason;
  }
}

export interface Step {
  /** Completes "cannot ...". */
  action: string;
  /** NET_ADMIN unless given. */
  capability?: "NET_RAW";
  /** The kernel module that the step depends on. */
  module?: string;
}

/** Runs a step, and turns a refusal by the kernel into a LinkError that says what is missing. */
export function attempt<T>(step: Step, run: () => T): T {
  try {
    return run();
  } catch (error) {
    throw error instanceof SystemError ? new LinkError(explain(step, error), error) : error;
  }
}

function explain({ action, capability, module }: Step, error: SystemError): Problem {
  const failed = `cannot ${action} (${error.code})`;
  if (hasCode(error, "EPERM", "EACCES")) {
    const message = `${failed}: run as root with the ${capability ?? "NET_ADMIN"} capability`;
    return { reason: "MissingCapability", message };
  }
  if (module && hasCode(error, "ENOTSUP", "ENOENT", "EAFNOSUPPORT")) {
    const message = `${failed}: the kernel lacks ${module}; install and load that module on the host`;
    return { reason: "MissingKernelFeature", message };
  }
  if (hasCode(error, "ENODEV")) return { reason: "InterfaceNotFound", message: `${failed}: the interface is gone` };
  const hint = hasCode(error, "EBUSY") ? "another driver, such as ipvlan, holds the interface" : "see the kernel's log";
  return { reason: "KernelRefused", message: `${failed}: ${hint}` };
}
