import * as z from "zod";
import { machineBoot, poolBoot } from "./boot.js";
import {
  conditions,
  dnsName,
  ipv4,
  ipv4CIDR,
  isIPv4,
  isIPv4CIDR,
  labelSelector,
  macAddress,
  matching,
  mistake,
  networkName,
  type Rule,
  rules,
} from "./fields.js";

const OCTET = "(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])";
const ADDRESS = `${OCTET}([.]${OCTET}){3}`;

const pool = z.object({
  start: ipv4("pool.start").optional().describe("First address to hand out. Default: the first of the CIDR."),
  end: ipv4("pool.end").optional().describe("Last address to hand out. Default: the last of the CIDR."),
  ranges: z
    .array(
      z.object({
        start: ipv4("pool.ranges[].start").describe("First address of the range."),
        end: ipv4("pool.ranges[].end").describe("Last address of the range."),
      }),
    )
    .max(256)
    .optional()
    .describe("Several ranges to hand out. They add to start and end where those are set."),
  exclude: z
    .array(
      matching(
        40,
        `${ADDRESS}( *- *${ADDRESS}|/(3[0-2]|[12]?[0-9]))?`,
        "pool.exclude takes addresses (10.20.0.5), ranges (10.20.0.5-10.20.0.9) and CIDRs (10.20.0.8/29)",
      ),
    )
    .max(4096)
    .optional()
    .describe("Addresses, ranges (first-last) or CIDRs that no claim gets."),
});

export const route = z.object({
  to: ipv4CIDR("routes[].to").describe("Destination network."),
  via: ipv4("routes[].via").describe("Next hop, or 0.0.0.0 for a network on the same link."),
});

const option = z
  .object({
    name: z.string().max(64).optional().describe("The option's name, such as tftpServer."),
    code: z.int().min(1).max(254).optional().describe("The option's code, instead of its name."),
    value: z.unknown().optional().meta({
      description:
        "Text, a number, true or false, or a list, as the option's type needs. Text for a code with no known type.",
      "x-kubernetes-preserve-unknown-fields": true,
    }),
    hex: matching(3072, "([0-9a-fA-F]{2}[: ]?)*", "options[].hex must be bytes in hex, such as 01:04:c0:a8")
      .optional()
      .describe("The raw bytes, instead of a value."),
  })
  .meta(rules({ rule: "has(self.name) != has(self.code)", message: "options[] needs exactly one of name and code" }));

const reservation = z.object({
  address: ipv4("reservations[].address").describe("The reserved address: anywhere in the CIDR."),
  macAddress: macAddress
    .optional()
    .describe("The machine that gets it, with or without a claim. Without a MAC the address is only set aside."),
  claimName: z
    .string()
    .min(1)
    .max(317)
    .optional()
    .describe("The claim, of either kind, that gets it: a name in the pool's namespace, or namespace/name."),
  hostname: dnsName("reservations[].hostname").optional().describe("Sent as the host name (option 12)."),
  boot: machineBoot.optional().describe("Network boot for this machine. Each field overrides the pool's."),
});

// A malformed value is left to its own field's rule, so that one mistake gives one message.
const inCIDR = (value: string) => `(!${isIPv4(value)} || cidr(self.cidr).containsIP(${value}))`;
const givenCIDR = (rule: string) => `!${isIPv4CIDR("self.cidr")} || ${rule}`;

function insideCIDR(path: string): Rule {
  const present = path.split(".").map((_, i, parts) => `has(self.${parts.slice(0, i + 1).join(".")})`);
  return {
    rule: givenCIDR(`!(${present.join(" && ")}) || ${inCIDR(`self.${path}`)}`),
    message: `${path} must be inside cidr`,
    fieldPath: `.${path}`,
  };
}

const notNetworkAddress = (field: string): Rule => ({
  rule: givenCIDR(`!has(self.${field}) || self.${field} != string(cidr(self.cidr).masked().ip())`),
  message: `${field} must not be the network address of cidr`,
  fieldPath: `.${field}`,
});

const ipv4Config = z
  .object({
    cidr: ipv4CIDR(
      "cidr",
      {
        rule: `!${isIPv4CIDR("self")} || (cidr(self).prefixLength() >= 8 && cidr(self).prefixLength() <= 30)`,
        message: "cidr must be between /8 and /30",
      },
      {
        rule: "!isCIDR(self) || cidr(self).containsCIDR(oldSelf)",
        message:
          "cidr may only widen: the new one must contain the old one. To renumber, delete the pool and create it again",
      },
    ).describe("The subnet. Host bits are ignored. It may be widened, but not narrowed or moved."),
    serverIP: ipv4("serverIP")
      .optional()
      .describe("The address that DHCP answers come from. No machine may have it. Default: one taken from the pool."),
    router: ipv4("router").optional().describe("The default gateway (option 3)."),
    pool: pool.optional().describe("Which addresses are handed out. Default: the whole CIDR."),
    start: z.string().optional().meta(mistake("start belongs inside pool, so indent it")),
    end: z.string().optional().meta(mistake("end belongs inside pool, so indent it")),
    exclude: z.array(z.string()).optional().meta(mistake("exclude belongs inside pool, so indent it")),
    dns: z.array(ipv4("dns[]")).max(16).optional().describe("Name servers (option 6)."),
    domainName: dnsName("domainName").optional().describe("The DNS domain (option 15)."),
    domainSearch: z.array(dnsName("domainSearch[]")).max(32).optional().describe("The DNS search list (option 119)."),
    ntp: z
      .array(dnsName("ntp[]"))
      .max(16)
      .optional()
      .describe("Time servers (option 42), as addresses or as names that the controller resolves."),
    leaseTime: z
      .int()
      .min(0)
      .max(4294967295)
      .optional()
      .describe("Seconds that a lease lasts. Default, also for 0: 86400."),
    mtu: z.int().min(68).max(65535).optional().describe("The guests' MTU (option 26)."),
    routes: z
      .array(route)
      .max(128)
      .optional()
      .describe("Static routes (options 121 and 249). The default route through router is added."),
    boot: poolBoot.optional().describe("What a machine that boots from the network is told to load."),
    options: z.array(option).max(64).optional().describe("Other DHCP options."),
    reservations: z.array(reservation).max(4096).optional().describe("Addresses kept for one machine each."),
  })
  .meta(
    rules(
      ...["serverIP", "router", "pool.start", "pool.end"].map(insideCIDR),
      ...["serverIP", "router"].map(notNetworkAddress),
      {
        rule: "!has(self.serverIP) || !has(self.router) || self.serverIP != self.router",
        message: "serverIP must differ from router",
        fieldPath: ".serverIP",
      },
      {
        rule: givenCIDR(
          `!has(self.pool) || !has(self.pool.ranges) || self.pool.ranges.all(r, ${inCIDR("r.start")} && ${inCIDR("r.end")})`,
        ),
        message: "pool.ranges must be inside cidr",
        fieldPath: ".pool.ranges",
      },
      {
        rule: givenCIDR(`!has(self.reservations) || self.reservations.all(r, ${inCIDR("r.address")})`),
        message: "reservations[].address must be inside cidr",
        fieldPath: ".reservations",
      },
    ),
  );

export const ipPool = z
  .object({
    spec: z
      .object({
        networkName: networkName({
          rule: "self == oldSelf",
          message: "networkName is immutable: make a new pool for another network",
        })
          .optional()
          .describe(
            "The network that claims name, as namespace/name. A bare name is in the pool's namespace. Required unless dhcp is false.",
          ),
        interface: matching(
          64,
          "[^/:[:space:]]{1,15}",
          "interface must be a Linux interface name: at most 15 characters, without spaces, / or :",
        )
          .optional()
          .describe(
            "The bridge or interface on each node that carries the network. Default: that of the NetworkAttachmentDefinition that networkName names.",
          ),
        vlan: z.int().min(0).max(4094).optional().describe("The VLAN on that bridge. Default, also for 0: untagged."),
        nodeSelector: labelSelector.optional().describe("The nodes that may serve the pool. Default: all."),
        allowedNamespaces: labelSelector
          .optional()
          .describe("The namespaces whose claims may get a new address. Default: all."),
        paused: z.boolean().optional().describe("Stops allocation and DHCP. Every holder keeps its address."),
        dhcp: z.boolean().optional().describe("Set to false to allocate addresses without serving them."),
        ipv4Config: ipv4Config.describe("The addresses, and what DHCP tells the machines."),
      })
      .meta({
        description: "What the pool should be.",
        ...rules(
          {
            rule: "!has(self.vlan) || self.vlan == 0 || has(self.interface)",
            message: "vlan needs interface, the bridge that carries it",
            fieldPath: ".vlan",
          },
          {
            rule: "has(self.networkName) || (has(self.dhcp) && !self.dhcp)",
            message: "networkName is required, unless dhcp is false",
            fieldPath: ".networkName",
          },
          {
            rule: "has(self.networkName) == has(oldSelf.networkName)",
            message: "networkName is immutable: make a new pool for another network",
            fieldPath: ".networkName",
          },
        ),
      }),
    status: z
      .object({
        ipv4: z
          .object({
            used: z.int().describe("Addresses that claims and reservations hold."),
            available: z.int().describe("Addresses that a new claim could get now."),
            released: z
              .int()
              .describe("Addresses with no holder that are kept back until their last lease has run out."),
          })
          .optional()
          .describe("How full the pool is."),
        serverIP: z.string().optional().describe("The address that DHCP answers come from."),
        speakers: z.array(z.string()).optional().describe("The nodes that answer at once. The first also answers ARP."),
        conditions: conditions
          .optional()
          .describe("Ready: it allocates. Served: it answers DHCP. Conflict: an address is contested."),
      })
      .optional()
      .describe("What the controller found."),
  })
  .describe("A range of IPv4 addresses on one network, and the DHCP settings that go with them.");
