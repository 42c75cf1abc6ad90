import { gauge } from "#runtime/metrics";

export const poolAddresses = gauge(
  "berth_pool_addresses",
  "A pool's addresses by state: used, available or released.",
  "pool",
  "state",
);
export const poolCondition = gauge(
  "berth_pool_condition",
  "1 while a pool's condition is True, else 0.",
  "pool",
  "condition",
  "reason",
);
