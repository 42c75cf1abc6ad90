import { NodeState } from "#api/kinds";
import { Node } from "#kube/kinds";
import { type MarkRecord, takeStep } from "#kube/marks";
import type { Context } from "#runtime/feature";
import { Site, siteOf } from "#sites/kinds";
import { planMarks } from "./marks.js";

/** On the NodeState, since a kubelet can write its Node's annotations, and could then have any taint removed. */
export const RECORD_ANNOTATION = "berth.dev/site-marks";

/** Gives one node the labels, annotations and taints of its site. */
export async function syncNode(name: string, { cache, client }: Context): Promise<void> {
  const node = cache(Node).get(name);
  let state = cache(NodeState).get(name);
  const stored = JSON.parse(state?.metadata.annotations?.[RECORD_ANNOTATION] ?? "{}") as {
    uid?: string;
    marks?: MarkRecord;
  };
  const site = cache(Site).get(siteOf(node) ?? "");
  if (!node || !(site || stored.marks)) return;

  const recorded = (stored.uid === node.metadata.uid && stored.marks) || {};
  const save = async (marks: MarkRecord) => {
    const text = Object.keys(marks).length > 0 ? JSON.stringify({ uid: node.metadata.uid, marks }) : undefined;
    state = await (state
      ? client.patch(
          NodeState,
          { name },
          {
            metadata: {
              resourceVersion: state.metadata.resourceVersion,
              annotations: { [RECORD_ANNOTATION]: text ?? null },
            },
          },
        )
      : client.create(NodeState, { metadata: { name, annotations: { [RECORD_ANNOTATION]: text ?? "{}" } }, spec: {} }));
  };
  await takeStep(client, node, planMarks(node, site, recorded), { recorded, save });
}
