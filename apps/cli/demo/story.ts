import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { IPPool, VirtualMachineNetworkConfig } from "#api/kinds";
import { Cluster } from "#sandbox/cluster";
import { eventually } from "#sandbox/eventually";
import { chooseClient, type Lease } from "./lease.js";

const EXAMPLE = "deploy/examples/lab.yaml";

/** This code runs from dist/berth.js. */
const inPackage = (path: string) => fileURLToPath(new URL(`../${path}`, import.meta.url));

const step = (text: string) => console.log(`\n==> ${text}`);
const show = (text: string) => console.log(text.trimEnd().replace(/^/gm, "    "));

export async function tellStory(): Promise<void> {
  step("Starting a Kubernetes API server in private namespaces");
  const cluster = await Cluster.start({
    deployFolder: inPackage("deploy"),
    bundle: (program) => inPackage(`dist/${program}.js`),
  });
  try {
    await leaseThroughFailure(cluster);
  } catch (error) {
    for (const { name, process } of cluster.daemons) console.error(`\n--- ${name} ---\n${process.tail(15)}`);
    throw error;
  }
}

async function leaseThroughFailure(cluster: Cluster): Promise<void> {
  step("Starting the controller, and an agent on each of two nodes that share a switch");
  const [nodeA, nodeB] = await Promise.all([cluster.addNode("node-a"), cluster.addNode("node-b")]);
  await Promise.all([cluster.startController(), cluster.startAgent(nodeA), cluster.startAgent(nodeB)]);

  step(`Applying ${EXAMPLE}`);
  const example = readFileSync(inPackage(EXAMPLE), "utf8");
  show(example);
  await cluster.apply(example);

  step("Waiting for the controller to allocate an address and choose speakers");
  const { mac, address } = await eventually(() => allocation(cluster));
  show(`claim web-1 holds ${address}`);
  show(`pool lab is served by ${(await eventually(() => speakers(cluster))).join(" and ")}`);

  const client = await chooseClient();
  const guest = await cluster.addGuest({ name: "web-1", node: nodeB, mac });
  step(`Booting a guest with the MAC ${mac} on node-b, with ${client.name}`);
  showLease(await client.lease(guest), address);

  step("Cutting the power of node-a, killing the API server, and booting the guest again");
  await Promise.all([nodeA.powerOff(), cluster.api.stop()]);
  showLease(await client.lease(guest), address);
}

async function allocation(cluster: Cluster): Promise<{ mac: string; address: string }> {
  const { status } = await cluster.get(VirtualMachineNetworkConfig, "web-1");
  const nic = status?.networkConfigs?.[0];
  if (!nic?.allocatedIPAddress) throw new Error(`the claim got no address; its status is ${JSON.stringify(status)}`);
  return { mac: nic.macAddress, address: nic.allocatedIPAddress };
}

async function speakers(cluster: Cluster): Promise<string[]> {
  const { status } = await cluster.get(IPPool, "lab");
  if (status?.speakers?.length !== 2)
    throw new Error(`the pool lacks speakers; its status is ${JSON.stringify(status)}`);
  return status.speakers;
}

function showLease({ address, details }: Lease, claimed: string): void {
  if (address !== claimed) throw new Error(`the guest got ${address}, but its claim holds ${claimed}`);
  const { mask, router, dns, hostname, server, seconds } = details;
  show(`leased ${address} from ${server} for ${seconds} s`);
  show(`mask ${mask}, router ${router}, DNS ${dns}, host name ${hostname}`);
}
