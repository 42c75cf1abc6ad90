import * as z from "zod";
import { machineBoot } from "./boot.js";
import { conditions, dnsName, ipv4, macAddress, matching, mistake, networkName } from "./fields.js";

export const MAX_NICS = 64;

const nic = z.object({
  networkName: networkName().describe(
    "The network of an IPPool, as namespace/name. A bare name is in the claim's namespace.",
  ),
  macAddress: macAddress.describe(
    "The NIC's MAC, in either case, with colons, dashes, dots or nothing between the bytes.",
  ),
  ipAddress: ipv4("ipAddress")
    .optional()
    .describe("A static address, anywhere in the pool's CIDR. Default: the next free one."),
  interfaceName: matching(63, "[A-Za-z0-9_.-]+", "interfaceName takes letters, digits, dots, dashes and underscores")
    .optional()
    .describe("Names the NIC, so that its address stays when its MAC changes."),
});

const nicStatus = z.object({
  networkName: z.string().describe("The network, as namespace/name."),
  macAddress: z.string().describe("The MAC, in lower case with colons."),
  interfaceName: z.string().optional().describe("The NIC's name, if it has one."),
  allocatedIPAddress: z.string().optional().describe("The address that the NIC holds."),
  state: z.enum(["Allocated", "Pending"]).describe("Allocated when the NIC has what it asked for."),
  reason: z.string().optional().describe("Why it is pending, as one word."),
  message: z.string().optional().describe("Why it is pending, and what to do."),
});

export const vmNetworkConfig = z
  .object({
    spec: z
      .object({
        vmName: z
          .string()
          .min(1)
          .max(253)
          .describe("The machine's name. It is sent as the host name unless hostname is set."),
        hostname: dnsName("hostname").optional().describe("Sent as the host name (option 12)."),
        boot: machineBoot
          .optional()
          .describe("Network boot for this machine. Each field overrides the pool's. A reserved MAC ignores it."),
        networkConfigs: z.array(nic).max(MAX_NICS).optional().describe("The machine's NICs."),
        networkConfig: z
          .array(z.object({}).meta({ "x-kubernetes-preserve-unknown-fields": true }))
          .optional()
          .meta(mistake("networkConfig is spelt networkConfigs")),
        paused: z
          .boolean()
          .optional()
          .describe("Stops DHCP and new allocation for the machine. It keeps its addresses."),
      })
      .describe("What the machine asks for."),
    status: z
      .object({
        networkConfigs: z.array(nicStatus).optional().describe("One item for each NIC, in the order of the spec."),
        conditions: conditions.optional().describe("Allocated: every NIC has what it asked for."),
      })
      .optional()
      .describe("What the machine got."),
  })
  .describe("A claim: one machine, virtual or metal, asks for an address for each of its NICs.");
