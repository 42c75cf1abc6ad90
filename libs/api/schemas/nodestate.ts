import * as z from "zod";
import { MAX_IDENTITY_TEXT, MAX_INTERFACES, MAX_NEIGHBOURS, MAX_PROVIDER_ID } from "../names.js";
import { copiedBoot } from "./boot.js";
import { conditions, time } from "./fields.js";
import { staticPodOrder, staticPodReport } from "./staticpodset.js";

const addresses = z.array(z.string()).optional();

const segment = {
  interface: z.string().describe("The host's bridge or interface. Empty for the agent's --nic."),
  vlan: z.int().optional().describe("The VLAN on that bridge."),
};

const servedPool = z.object({
  name: z.string().describe("The IPPool, as namespace/name."),
  network: z.string().describe("Its network, as namespace/name."),
  ...segment,
  role: z
    .enum(["Primary", "Secondary", "Standby"])
    .describe("Primary and Secondary answer DHCP at once, and Primary also ARP. A Standby answers retries."),
  cidr: z.string().describe("The subnet, without host bits."),
  serverIP: z.string().describe("The address that answers come from."),
  router: z.string().optional().describe("Option 3."),
  dns: addresses.describe("Option 6."),
  domainName: z.string().optional().describe("Option 15."),
  domainSearch: z.array(z.string()).optional().describe("Option 119."),
  ntp: addresses.describe("Option 42, with names resolved."),
  leaseTime: z.int().describe("Option 51, in seconds."),
  mtu: z.int().optional().describe("Option 26."),
  routes: z
    .array(
      z.object({ to: z.string().describe("Destination, without host bits."), via: z.string().describe("Next hop.") }),
    )
    .optional()
    .describe("The pool's static routes. The agent adds the default route."),
  boot: copiedBoot.optional().describe("The pool's settings for network boot."),
  options: z
    .array(z.object({ code: z.int().describe("The option's code."), hex: z.string().describe("Its bytes.") }))
    .optional()
    .describe("Other options, encoded."),
});

const segmentStatus = z.object({
  ...segment,
  ready: z.boolean().describe("Whether the agent has a working port there."),
  port: z.string().optional().describe("The port's interface."),
  mac: z.string().optional().describe("The port's MAC."),
  reason: z.string().max(64).optional().describe("Why the port does not work, as one word."),
  message: z.string().max(1024).optional().describe("Why the port does not work, and what to do."),
});

const hostText = z.string().max(MAX_IDENTITY_TEXT).optional();
const hostList = z.array(z.string().max(45)).max(MAX_INTERFACES).optional();

const identity = z.object({
  systemUUID: hostText.describe("The firmware's UUID, in lower case."),
  machineID: hostText.describe("The content of /etc/machine-id."),
  vendor: hostText.describe("The machine's maker, from the firmware."),
  product: hostText.describe("Its model."),
  serial: hostText.describe("Its serial number."),
  macAddresses: hostList.describe("The MACs of the host's own NICs."),
  addresses: hostList.describe("The first IPv4 address of each NIC, and of each bond, bridge or VLAN above one."),
});

const providerID = z.object({
  value: z.string().max(MAX_PROVIDER_ID).optional().describe("The ID."),
  source: z.enum(["Template", "CloudInit", "DMI"]).optional().describe("Where it comes from, or should have."),
  problem: z.string().max(1024).optional().describe("Why there is no ID, and what to do."),
});

const probeOrder = z.object({
  pool: z.string().describe("The IPPool, as namespace/name."),
  ranges: z
    .array(z.object({ start: z.string().describe("First address."), end: z.string().describe("Last address.") }))
    .optional()
    .describe("What the pool gives out. A machine that uses a free address in here is a squatter."),
  next: addresses.describe("The next addresses due, to probe."),
  partnered: z.boolean().optional().describe("Whether a second speaker is up, and so should be heard."),
});

const use = {
  address: z.string().max(15).describe("The address."),
  mac: z.string().max(17).describe("The machine's MAC."),
};

const findings = z.object({
  ...segment,
  servers: z
    .array(z.object({ ...use, offer: z.string().max(256).describe("What it offered when it was found.") }))
    .max(4)
    .optional()
    .describe("Other DHCP servers."),
  machines: z
    .array(
      z.object({
        ...use,
        first: z.boolean().optional().describe("It had this serverIP first, so the agent answers no ARP for it."),
      }),
    )
    .max(128)
    .optional()
    .describe("Machines that use a free address, another's address or a serverIP."),
  proxies: z.array(use.mac).max(4).optional().describe("MACs that answer ARP for too many addresses to be believed."),
  declines: z.array(z.object(use)).max(16).optional().describe("Holders that have declined their address."),
  isolated: z.boolean().optional().describe("The agent should hear another on this segment, and does not."),
});

const hold = z.object({
  state: z
    .enum(["Connected", "Asking", "Heard", "NoWitness", "Missed", "Expired", "Restoring"])
    .describe("The pods are held in the first four, and have or are getting their tolerations back in the others."),
  silentSince: time.optional().describe("When the node's Ready condition became Unknown."),
});

const asked = {
  node: z.string().max(253).describe("The silent Node."),
  askedAt: time.describe("When this agent was asked. A report counts only for the order with the same time."),
};

const neighbourOrder = z.object({
  ...asked,
  address: z.string().describe("Its InternalIP, to probe with ARP."),
  silentSince: time.describe("When its Ready condition became Unknown."),
});

const neighbourReport = z.object({
  ...asked,
  result: z
    .enum(["Heard", "Missed", "NoInterface"])
    .describe("Whether it answers ARP, or that this host has no working interface on its network."),
});

const announceOrder = z.object({
  cidr: z.string().describe("A subnet that Services have addresses in."),
  addresses: z
    .array(
      z.object({
        address: z.string().describe("The address."),
        service: z.string().describe("Its Service, as namespace/name."),
        rank: z.int().min(0).max(127).describe("The node's place among the candidates. 0 is first."),
      }),
    )
    .optional()
    .describe("Those that this node is a candidate to answer ARP for."),
});

const announceStatus = z.object({
  cidr: z.string().max(18).describe("The subnet."),
  interface: z.string().max(15).optional().describe("The host's interface with an address there, if it has one."),
  problem: z.string().max(1024).optional().describe("Why the agent cannot answer on that interface."),
});

export const nodeState = z
  .object({
    spec: z
      .object({
        pools: z.array(servedPool).optional().describe("The pools to serve, with defaults applied."),
        announce: z.array(announceOrder).optional().describe("Service addresses, by subnet."),
        probes: z.array(probeOrder).optional().describe("What to probe, for each pool that the node is a speaker of."),
        hold: hold.optional().describe("Whether the node's pods are held. Set while any of them may be."),
        neighbours: z.array(neighbourOrder).optional().describe("Silent nodes of the same site, to listen for."),
        staticPods: z
          .array(staticPodOrder)
          .optional()
          .describe("One item for each StaticPodSet that has reached the node."),
      })
      .describe("What the node should do. Written by the controller."),
    status: z
      .object({
        segments: z
          .array(segmentStatus)
          .max(4096)
          .optional()
          .describe("One item for each interface and VLAN in the spec."),
        findings: z.array(findings).max(4096).optional().describe("What probing shows to be wrong, by segment."),
        neighbours: z
          .array(neighbourReport)
          .max(MAX_NEIGHBOURS)
          .optional()
          .describe("What is heard of spec.neighbours."),
        announce: z.array(announceStatus).max(4096).optional().describe("One item for each subnet in spec.announce."),
        staticPods: z
          .array(staticPodReport)
          .max(4096)
          .optional()
          .describe("berth's static pods. Absent unless the agent has --static-pod-dir."),
        onlyPools: z.array(z.string()).optional().describe("The agent's --ippool-ref: it serves no other pool."),
        nic: z.string().optional().describe("The agent's --nic, which stands in for every segment's interface."),
        identity: identity.optional().describe("What the host says of itself."),
        providerID: providerID.optional().describe("The provider ID that the agent proposes for its Node."),
        conditions: conditions.optional().describe("ProviderID: the verdict on that ID. Written by the controller."),
      })
      .optional()
      .describe("What the node found. Written by its agent."),
  })
  .describe("All that passes between the controller and the agent of one Node, whose name it has.");
