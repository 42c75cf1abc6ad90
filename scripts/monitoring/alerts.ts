// Released addresses count as taken, since no claim can get them yet.
export const POOL_USE =
  '1 - max by (pool) (berth_pool_addresses{state="available"}) / sum by (pool) (max by (pool, state) (berth_pool_addresses))';
const UNLESS_SWITCHED_OFF = 'unless on (pool) berth_pool_condition{condition="Served", reason=~"Paused|DHCPDisabled"}';

const rule = (alert: string, severity: string, wait: string, expr: string, summary: string, description: string) => ({
  alert,
  expr,
  for: wait,
  labels: { severity },
  annotations: { summary, description },
});

export const rules = [
  rule(
    "BerthPoolNearlyFull",
    "warning",
    "15m",
    `(${POOL_USE}) >= 0.9 ${UNLESS_SWITCHED_OFF}`,
    "IPPool {{ $labels.pool }} is {{ $value | humanizePercentage }} full.",
    "Widen its range, or delete claims that are no longer needed. `berth leases` lists the holders.",
  ),
  rule(
    "BerthPoolUnserved",
    "critical",
    "5m",
    `max by (pool) (berth_pool_condition{condition="Served"}) == 0 ${UNLESS_SWITCHED_OFF}`,
    "No node answers DHCP for IPPool {{ $labels.pool }}.",
    "Run `kubectl describe ippool` on it: the Served condition names the cause and the remedy.",
  ),
  rule(
    "BerthPoolConflict",
    "warning",
    "5m",
    `max by (pool) (berth_pool_condition{condition="Conflict"}) == 1 ${UNLESS_SWITCHED_OFF}`,
    "Another machine uses an address of IPPool {{ $labels.pool }}, or answers DHCP on its network.",
    "Run `kubectl describe ippool` on it, and stop or move the machine that the Conflict condition names.",
  ),
  rule(
    "BerthAgentOutOfTouch",
    "warning",
    "5m",
    "berth_agent_in_touch == 0",
    "The agent at {{ $labels.instance }} cannot watch the API server.",
    "It answers from the state it last saw. Read its log, and check the node's route to the API server.",
  ),
  rule(
    "BerthNoLeader",
    "critical",
    "5m",
    "absent(berth_leader == 1)",
    "No berth controller is leading.",
    "New claims get no address. Check that the controller's pods run and are scraped, and read their logs.",
  ),
];

export const ruleFile = { groups: [{ name: "berth", rules }] };
