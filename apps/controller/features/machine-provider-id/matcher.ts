import { MACHINE_NAME_LABEL } from "#capi/kinds";
import { IdIndex } from "#identity/id-index";
import { MOST_NAMED, reasonNotToSet, refusal } from "#identity/rules";
import { lowerCaseUuids, swapByteOrder, uuidsIn } from "#identity/uuid";
import type { Verdict } from "#kube/conditions";
import { Node } from "#kube/kinds";
import { MultiIndex } from "#kube/multi-index";
import { type Kind, pickKeys } from "#kube/object";

export type WorkloadNode = Node & { status?: { addresses?: { address: string }[] } };

export const WorkloadNode: Kind<WorkloadNode> = {
  ...Node,
  trim: ({ metadata: { name, uid, resourceVersion, labels }, spec, status }) => ({
    metadata: { name, uid, resourceVersion, labels: pickKeys(labels, (key) => key === MACHINE_NAME_LABEL) },
    spec: { providerID: spec?.providerID, taints: spec?.taints },
    status: { nodeInfo: { systemUUID: status?.nodeInfo?.systemUUID }, addresses: status?.addresses },
  }),
};

export interface MachineFacts {
  providerID?: string;
  /** Its addresses in the ledger. */
  addresses: string[];
}

/** A Node to write to, or a verdict, or neither while no Node matches. */
export interface Decision {
  node?: WorkloadNode;
  verdict?: Verdict;
}

/** The strongest first. */
const CRITERIA = ["provider ID", "system UUID", "machine-name label", "name", "address"] as const;
type Criterion = (typeof CRITERIA)[number];

const termsOf = (values: Record<Criterion, (string | undefined)[]>): string[] =>
  CRITERIA.flatMap((criterion) => values[criterion].filter(Boolean).map((value) => `${criterion}=${value}`));

const idTerms = (id: string | undefined) => [id && lowerCaseUuids(id)];

/** Both kinds of rival are ruled out by the ranking, before the shared rules are asked. */
const NO_RIVALS = { held: new IdIndex(), proposed: new IdIndex() };

/** Pairs the Machines and the Nodes of one cluster. A pair needs each to be the other's only strongest match. */
export class Matcher {
  private readonly machines = new MultiIndex();
  private readonly nodes = new MultiIndex();

  constructor(private readonly nodeNamed: (name: string) => WorkloadNode | undefined) {}

  /** Returns the Machines whose decision may have changed. */
  setMachine(name: string, facts: MachineFacts | undefined): string[] {
    const terms =
      facts &&
      termsOf({
        "provider ID": idTerms(facts.providerID),
        // A Machine's own status.nodeInfo is no source: Cluster API copies it from the Node, once they are paired.
        "system UUID": uuidsIn(facts.providerID ?? "").flatMap((uuid) => [uuid, swapByteOrder(uuid)]),
        "machine-name label": [name],
        name: [name],
        address: facts.addresses,
      });
    const touched = this.machines.set(name, terms ?? []);
    const ofItsNodes = this.nodes.withAny(touched).flatMap((node) => this.nodes.termsOf(node));
    return this.machines.withAny([...touched, ...ofItsNodes]);
  }

  /** Returns the Machines whose decision may have changed. */
  setNode(name: string, node: WorkloadNode | undefined): string[] {
    const terms =
      node &&
      termsOf({
        "provider ID": idTerms(node.spec?.providerID),
        "system UUID": uuidsIn(node.status?.nodeInfo?.systemUUID ?? ""),
        "machine-name label": [node.metadata.labels?.[MACHINE_NAME_LABEL]],
        name: [name],
        address: (node.status?.addresses ?? []).map(({ address }) => address),
      });
    return this.machines.withAny(this.nodes.set(name, terms ?? []));
  }

  decide(machine: string, providerID: string): Decision {
    const match = strongest(this.machines.termsOf(machine), this.nodes);
    const node = match && this.nodeNamed(match.names[0] ?? "");
    if (!match || !node) return {};
    const { name } = node.metadata;
    const refuse = (reason: string, message: string) => ({ verdict: refusal(reason, message) });
    if (match.names.length > 1)
      return refuse(
        "Ambiguous",
        `The Nodes ${list(match.names)} all match this Machine by ${match.criterion}. ` +
          "Delete those whose machine is gone, or set spec.providerID on the right one.",
      );
    const twins = this.machines.having(`provider ID=${lowerCaseUuids(providerID)}`);
    if (twins.size > 1)
      return refuse("Duplicate", `The Machines ${list([...twins])} all have ${providerID}. Give each its own.`);
    const back = strongest(this.nodes.termsOf(name), this.machines);
    if (back?.names.some((other) => other !== machine))
      return refuse(
        "Ambiguous",
        `The Node ${name} matches this Machine by ${match.criterion}, but also ` +
          `${list(back.names.filter((other) => other !== machine))} by ${back.criterion}. ` +
          `If it is this Machine's, set its spec.providerID to ${providerID}.`,
      );
    const verdict = reasonNotToSet(providerID, node, NO_RIVALS);
    if (!verdict) return { node };
    return { verdict: { ...verdict, message: `The Node ${name} matches by ${match.criterion}. ${verdict.message}` } };
  }
}

function strongest(terms: readonly string[], others: MultiIndex) {
  for (const criterion of CRITERIA) {
    const names = others.withAny(terms.filter((term) => term.startsWith(`${criterion}=`)));
    if (names.length > 0) return { criterion, names };
  }
  return undefined;
}

const list = (names: string[]) =>
  [...names].sort().slice(0, MOST_NAMED).join(", ") + (names.length > MOST_NAMED ? " and more" : "");
