import type { SegmentStatus } from "#api/kinds";
import type { Segment } from "#multus/attachment";

const keyOf = (segment: Segment) => `${segment.interface}/${segment.vlan ?? 0}`;

/** Each pool asks about each node, so a search of the node's list would cost pools squared. */
const indexes = new WeakMap<SegmentStatus[], Map<string, SegmentStatus>>();

/** What a node has reported about its port on a segment. */
export function portOn(segment: Segment, reported: SegmentStatus[] | undefined): SegmentStatus | undefined {
  if (!reported) return undefined;
  const index = indexes.get(reported) ?? new Map(reported.map((port) => [keyOf(port), port]));
  indexes.set(reported, index);
  return index.get(keyOf(segment));
}
