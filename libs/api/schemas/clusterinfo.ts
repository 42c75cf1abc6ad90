import * as z from "zod";
import { conditions, time } from "./fields.js";

const text = (description: string) => z.string().optional().describe(description);
const count = (description: string) => z.int().optional().describe(description);

const node = z.object({
  name: z.string().describe("The Node's name."),
  capacity: z.record(z.string(), z.string()).optional().describe("Its cpu and memory."),
  labels: z.record(z.string(), z.string()).optional().describe("Its labels of role, zone, region and instance type."),
  conditions: z
    .array(z.object({ type: z.string().describe("Always Ready."), status: text("Left out if the Node has not said.") }))
    .describe("Whether it is Ready."),
});

const pool = z.object({
  name: z.string().describe("The IPPool's namespace/name."),
  cidr: z.string().describe("Its subnet."),
  used: count("Addresses that are held."),
  available: count("Addresses that a new claim could get."),
  released: count("Addresses that are kept back."),
  faults: z.array(z.string()).optional().describe("The reasons of its conditions that are not well."),
});

const ocp = z.object({
  version: text("The last version that was completed."),
  desiredVersion: text("The version that is wanted."),
  availableUpdates: z.array(z.string()).optional().describe("The versions on offer."),
  upgradeFailed: z.boolean().optional().describe("Whether an upgrade is failing."),
});

export const clusterInfo = z
  .object({
    spec: z
      .object({
        loggingCA: z
          .string()
          .max(65_536)
          .optional()
          .describe("The CAs of the log server's clients, as PEM or PEM in base64. Without it, no logs are served."),
        loggingClients: z
          .array(z.string().min(1).max(64))
          .max(256)
          .optional()
          .describe("The common names that may read logs. Default: berth-fleet alone."),
        masterEndpoint: z.string().max(2048).optional().describe("The API server's URL as the hub knows it. Not read."),
        refresh: z
          .string()
          .max(64)
          .optional()
          .describe("Any text. Change it to see whether the cluster still answers."),
      })
      .optional()
      .describe("What the hub's administrator sets. The cluster never writes it."),
    status: z
      .object({
        clusterID: text("OpenShift's cluster ID, else the UID of the namespace kube-system."),
        version: text("The Kubernetes version."),
        kubeVendor: text("AKS, EKS, GKE, ICP, IKS, OpenShift, OpenShiftDedicated or Other."),
        cloudVendor: text("Amazon, Azure, Google, IBM, OpenStack, VSphere or Other."),
        distributionInfo: z
          .object({ type: z.string().describe("OCP or Unknown."), ocp: ocp.optional().describe("OpenShift's state.") })
          .optional()
          .describe("The distribution."),
        consoleURL: text("OpenShift's console."),
        apiAddresses: z.array(z.string()).optional().describe("The API servers' URLs, as the cluster knows them."),
        nodeCount: count("How many Nodes there are, listed or not."),
        readyNodeCount: count("How many of them are Ready."),
        nodeList: z.array(node).optional().describe("The Nodes by name, as many as fit in 1 MiB."),
        poolTotals: z
          .object({
            pools: z.int().describe("How many IPPools there are."),
            faulty: z.int().describe("How many of them have a fault."),
            used: z.int().describe("Addresses that are held."),
            available: z.int().describe("Addresses that new claims could get."),
          })
          .optional()
          .describe("Sums over all IPPools, listed or not."),
        pools: z.array(pool).optional().describe("The IPPools, faulty ones first, as many as fit in 128 KiB."),
        loggingEndpoint: z
          .object({ ip: text("The address to dial."), hostname: text("The name to ask for, and to dial without ip.") })
          .optional()
          .describe("Where the log server is reached."),
        loggingPort: z
          .object({
            name: z.string().describe("Always https."),
            protocol: z.string().describe("Always TCP."),
            port: z.int().min(1).max(65535).describe("The port's number."),
          })
          .optional()
          .describe("The port at that endpoint."),
        loggingCertificate: text("The log server's own certificate, as PEM. Clients accept no other."),
        lastChangeTime: time.optional().describe("When the cluster last wrote. At rest it does not."),
        conditions: conditions
          .optional()
          .describe("ManagedClusterInfoSynced: every field is current. LogsServed: the log server listens."),
      })
      .optional()
      .describe("What the cluster reports."),
  })
  .describe("One cluster, as it reports itself to a hub. Its name and its namespace are the cluster's name.");
