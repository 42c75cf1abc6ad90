import { setTimeout as sleep } from "node:timers/promises";
import type { Cluster } from "#sandbox/cluster";
import type { Daemon } from "#sandbox/daemon";
import { crashSome, type Random } from "../harness/churn.js";
import type { Member } from "../harness/site.js";
import type { AnswerJudge } from "./answers.js";

export interface Target {
  cluster: Cluster;
  controllers: Daemon[];
  members: Member[];
  judge: AnswerJudge;
  random: Random;
}

function onOneNode(begin: (member: Member) => Promise<unknown>, end: typeof begin, longestMs: number) {
  return ({ members, judge, random }: Target) => {
    const member = members[random(members.length)]!;
    return judge.excusing([member.port], async () => {
      await begin(member);
      await sleep(random(longestMs));
      await end(member);
    });
  };
}

const restart = ({ agent }: Member) => agent.start().ready();
const reconnect = ({ node }: Member) => node.restoreManagement();

/** Each causes one fault, and resolves when it has undone it. */
export const FAULTS: Record<string, (target: Target) => Promise<unknown>> = {
  "controllers killed": ({ controllers, random }) => crashSome(controllers, random),
  "agent killed": onOneNode(({ agent }) => agent.kill(), restart, 4000),
  "agent stopped": onOneNode(({ agent }) => agent.stop(), restart, 2000),
  "node cut from the API server": onOneNode(({ node }) => node.cutManagement(), reconnect, 8000),
  "node black-holed": onOneNode(({ node }) => node.blackHoleManagement(), reconnect, 8000),
  "API server restarted": (target) => restartApi(target, () => sleep(target.random(3000))),
  // Only a restart makes the server forget the history that its watch cache has.
  "etcd compacted": (target) => restartApi(target, () => target.cluster.api.compact()),
};

function restartApi({ cluster: { api }, members, judge }: Target, meanwhile: () => Promise<void>): Promise<void> {
  return judge.excusing(
    members.map(({ port }) => port),
    async () => {
      await api.stop();
      await meanwhile();
      await api.start();
    },
  );
}

/** Every fault once, in a random order, so that a short run has them all. */
export function shuffledFaults(random: Random): string[] {
  const left = [...Object.keys(FAULTS), "controllers killed", "controllers killed"];
  return Array.from({ length: left.length }, () => left.splice(random(left.length), 1)[0]!);
}
