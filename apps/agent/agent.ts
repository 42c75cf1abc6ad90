import { setTimeout as sleep } from "node:timers/promises";
import { aborted, type Daemon } from "#runtime/daemon";
import { Announcer } from "./announce/announcer.js";
import type { AgentOptions } from "./flags.js";
import { Heartbeat } from "./heartbeat.js";
import { reportIdentity } from "./identity/report.js";
import { Lan } from "./lan/lan.js";
import { witnessNeighbours } from "./neighbours/witness.js";
import { OwnState } from "./own-state.js";
import { Server } from "./serve/server.js";
import { StateFolder } from "./state-folder.js";
import { keepStaticPods } from "./static-pods/keeper.js";

/** The longest that a stopping agent waits for another to take over: if it has heard one, and if not. */
const HANDOVER_MS = 5000;
const LONE_HANDOVER_MS = 1500;
const FLUSH_MS = 2000;
/** For renewals that were on their way to this port when the next ARP speaker announced itself. */
const LINGER_MS = 500;

export async function runAgent(daemon: Daemon, options: AgentOptions): Promise<void> {
  const { nodeName: node, stateDir } = options;
  const { log, health, signal } = daemon;
  // The watches outlast the daemon's signal, since a stopping agent serves on until it is relieved.
  const end = new AbortController();
  const folder = new StateFolder(stateDir, node, log);
  const own = new OwnState(daemon, node, end.signal);
  const lan = new Lan(log);
  const server = new Server({ daemon, node, own, folder, scope: options, signal: end.signal });
  const heartbeat = new Heartbeat(daemon, node, (answered) => own.setReachable(answered));
  const announcer = new Announcer(own, folder, lan, log);
  health.notReadyWhile(() => {
    const problems = server.problems();
    return problems.length > 0 ? problems : heartbeat.problems();
  });
  witnessNeighbours(own, lan, end.signal);
  keepStaticPods(options.staticPodDir, { own, folder, log, signal });
  void own.run();
  void reportIdentity(own, options, log, signal);

  // The Lease tells the controller that this node can speak, so it waits until that is true.
  await server.until(() => server.inTouch, signal);
  const beating = heartbeat.run(signal);
  await aborted(signal);
  announcer.stop();
  server.beginLeaving();

  if (own.isWatched) {
    const wasReliedOn = server.isReliedOn;
    const deadline = AbortSignal.timeout(server.mayBeRelieved ? HANDOVER_MS : LONE_HANDOVER_MS);
    await Promise.race([beating.then(() => heartbeat.resign(deadline)), aborted(deadline)]);
    await server.until(() => !server.isReliedOn || !own.isWatched, deadline);
    if (wasReliedOn && !server.isReliedOn) await sleep(LINGER_MS);
  }
  end.abort();
  server.stop();
  await Promise.race([folder.flushed(), sleep(FLUSH_MS)]);
}
