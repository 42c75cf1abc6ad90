import pMap from "p-map";
import { IPPool, NodeState } from "#api/kinds";
import { Node } from "#kube/kinds";
import { eventually } from "#sandbox/eventually";
import { SITE_LABEL, Site } from "#sites/kinds";
import { pool } from "../../harness/objects.js";
import { loadBalancer, settled } from "../../harness/services.js";
import { isIdle, residentMiBOf, startController, untilIdle, writesOf } from "../controller.js";
import { CONCURRENCY, numbers, PATIENT } from "../fleet.js";
import { printComparisons, printFigures, secondsFor } from "../report.js";
import { type Scenario, startCluster } from "../scenario.js";

const NODES_PER_SITE = 20;
const CANDIDATES = 5;

/** A site of twenty nodes for every hundred MACs, each with labels, a taint, a hold, a gateway and an address. */
export const scenario: Scenario = async ({ macs }) => {
  const cluster = await startCluster();
  const { client } = cluster;
  const sites = numbers(Math.ceil(macs / 100)).map((n) => `site-${n}`);
  const prefixOf = (site: number) => `10.${site >> 8}.${site & 255}`;
  const nodes = sites.flatMap((site, s) =>
    numbers(NODES_PER_SITE, 1).map((n) => ({
      metadata: { name: `${site}-node-${n}`, labels: { [SITE_LABEL]: site } },
      status: {
        addresses: [{ type: "InternalIP", address: `${prefixOf(s)}.${n}` }],
        conditions: [{ type: "Ready", status: "True" }],
      },
    })),
  );
  await pMap(nodes, (node) => client.create(Node, node), CONCURRENCY);
  const floor = await secondsFor(() =>
    pMap(nodes, ({ metadata }) => client.patch(Node, metadata, { metadata: { labels: { floor: "1" } } }), CONCURRENCY),
  );

  const controller = await startController(cluster);
  await untilIdle(controller);
  const applySites = async (tier: string) => {
    const spec: Site["spec"] = {
      labels: { tier },
      taints: [{ key: "edge", effect: "NoSchedule" }],
      holdFor: "24h",
      gateway: { ports: [{ name: "vpn", port: 4500 }] },
    };
    const before = await writesOf(controller);
    const seconds = await secondsFor(async () => {
      await pMap(sites, (name) => client.apply(Site, { metadata: { name }, spec }), CONCURRENCY);
      await eventually(async () => {
        if (!(await isIdle(controller))) return false;
        const [marked, all] = await Promise.all([
          client.list(Node, { labelSelector: `tier=${tier}` }),
          client.list(Site),
        ]);
        return (
          marked.length === nodes.length &&
          all.every(({ status }) => status?.readyNodes === NODES_PER_SITE && status.gateways)
        );
      }, PATIENT);
    });
    return { seconds, writes: (await writesOf(controller)) - before };
  };
  const made = await applySites("edge");
  const edited = await applySites("far-edge");

  // No agent runs here, so what each would say of its network is written ahead.
  await pMap(
    sites.entries(),
    async ([s, site]) => {
      const cidr = `${prefixOf(s)}.0/24`;
      const config = { cidr, pool: { start: `${prefixOf(s)}.100`, end: `${prefixOf(s)}.200` } };
      await client.create(IPPool, pool(site, config, { interface: undefined }) as IPPool);
      await cluster.patch(Site, site, { spec: { servicePool: `default/${site}` } });
      const status = { announce: [{ cidr, interface: "eth0" }] };
      for (const n of numbers(NODES_PER_SITE, 1))
        await client.patch(NodeState, { name: `${site}-node-${n}` }, { status }, { subresource: "status" });
    },
    CONCURRENCY,
  );
  const addService = async (name: string) => {
    await untilIdle(controller);
    const before = await writesOf(controller);
    const seconds = await secondsFor(async () => {
      await cluster.apply(loadBalancer(name, { sites: "*" }));
      await eventually(() => settled(cluster, name, "Ready", sites.length), PATIENT);
      await eventually(async () => {
        if (!(await isIdle(controller))) return false;
        const orders = (await client.list(NodeState)).map(({ spec }) => spec.announce?.[0]);
        const seats = orders.filter((order) => order?.addresses?.some(({ service }) => service === `default/${name}`));
        return orders.every(Boolean) && seats.length === sites.length * CANDIDATES;
      }, PATIENT);
    });
    return { seconds, writes: (await writesOf(controller)) - before };
  };
  const first = await addService("first");
  const second = await addService("second");

  const against = { other: floor, unit: "s", against: "a bare write to each node" };
  printComparisons({
    [`making ${sites.length} sites of ${NODES_PER_SITE} nodes`]: { berth: made.seconds, ...against },
    "editing them all": { berth: edited.seconds, ...against },
    "a first Service at every site": { berth: first.seconds, ...against },
    "a second Service": { berth: second.seconds, ...against },
  });
  printFigures({
    "writes for each node, making": made.writes / nodes.length,
    "writes for each node, editing": edited.writes / nodes.length,
    "writes for each site, first Service": first.writes / sites.length,
    "writes for each site, second Service": second.writes / sites.length,
    "bytes for each Site": JSON.stringify(await cluster.get(Site, "site-0")).length,
    "controller MiB": await residentMiBOf(controller),
  });
};
