import pMap from "p-map";
import type { Kind, KubeObject } from "#kube/object";
import { eventually } from "#sandbox/eventually";
import { SITE_LABEL, Site } from "#sites/kinds";
import { SiteWorkload } from "#sites/workload";
import { Deployments } from "../../../apps/controller/features/site-workload/children.js";
import { WORKLOAD_KEY } from "../../../apps/controller/features/site-workload/names.js";
import { workload } from "../../harness/workloads.js";
import { residentMiBOf, startController, untilIdle, writesOf } from "../controller.js";
import { CONCURRENCY, numbers, PATIENT } from "../fleet.js";
import { median, printComparisons, printFigures, secondsFor } from "../report.js";
import { type Scenario, startCluster } from "../scenario.js";

function podSpec(image: string, site: string) {
  const container = {
    name: "main",
    image,
    env: [{ name: "SITE", value: site }, ...numbers(8).map((n) => ({ name: `SETTING_${n}`, value: `value-${n}` }))],
    ports: [{ name: "http", containerPort: 8080 }],
    resources: { requests: { cpu: "100m", memory: "128Mi" }, limits: { memory: "256Mi" } },
    readinessProbe: { httpGet: { path: "/ready", port: "http" } },
  };
  return { containers: [container] };
}

const Deployment: Kind<KubeObject & { spec: { template: { spec: ReturnType<typeof podSpec> } } }> = {
  ...Deployments,
  trim: undefined,
};

/** One SiteWorkload over a site for every twenty MACs, 500 by default. No kube-controller-manager runs. */
export const scenario: Scenario = async ({ macs, rounds }) => {
  const cluster = await startCluster();
  const { client } = cluster;
  const sites = numbers(Math.ceil(macs / 20)).map((n) => `site-${n}`);
  const taint = { key: "edge", effect: "NoSchedule" } as const;
  await pMap(sites, (name) => client.create(Site, { metadata: { name }, spec: { taints: [taint] } }), CONCURRENCY);
  const controller = await startController(cluster, "--controllers=site-workload");

  const bare = (image: string, site: string) => {
    const labels = { app: "bare", [SITE_LABEL]: site };
    const pod = { ...podSpec(image, site), nodeSelector: { [SITE_LABEL]: site }, tolerations: [taint] };
    const spec = { replicas: 2, selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod } };
    return client.apply(Deployment, { metadata: { namespace: "default", name: `bare-${site}` }, spec });
  };
  const reach = async (image: string) => {
    const floor = await secondsFor(() => pMap(sites, (site) => bare(image, site), CONCURRENCY));
    const before = await writesOf(controller);
    const seconds = await secondsFor(async () => {
      const deployment = { replicas: 2, template: { spec: podSpec(image, "{{berth.site}}") } };
      const { metadata } = await client.apply(SiteWorkload, workload("web", {}, { deployment }));
      const isDone = async () =>
        (await cluster.get(SiteWorkload, "web")).status?.observedGeneration === metadata.generation;
      await eventually(isDone, { ...PATIENT, intervalMs: 25 });
    });
    await untilIdle(controller);
    const children = await client.list(Deployment, { labelSelector: WORKLOAD_KEY });
    const reached = children.filter(({ spec }) => spec.template.spec.containers[0]?.image === image).length;
    if (reached !== sites.length) throw new Error(`${image} reached ${reached} of ${sites.length} sites`);
    return { seconds, floor, writes: (await writesOf(controller)) - before };
  };
  const made = await reach("app:0");
  const edits = await pMap(numbers(rounds, 1), (round) => reach(`app:${round}`), { concurrency: 1 });
  const edit = (figure: keyof typeof made) => median(edits.map((one) => one[figure]));

  const against = { unit: "s", against: "a bare apply of each Deployment" };
  printComparisons({
    [`making a workload at ${sites.length} sites`]: { berth: made.seconds, other: made.floor, ...against },
    "one edit reaching them all": { berth: edit("seconds"), other: edit("floor"), ...against },
  });
  printFigures({
    "writes for each site, making": made.writes / sites.length,
    "writes for each site, editing": edit("writes") / sites.length,
    "bytes of status": JSON.stringify((await cluster.get(SiteWorkload, "web")).status).length,
    "controller MiB": await residentMiBOf(controller),
  });
};
