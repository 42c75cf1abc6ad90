import type { Guest } from "#sandbox/network";
import { mac } from "../harness/objects.js";
import type { Work } from "./measure.js";
import type { Settings } from "./scenario.js";
import { SITE } from "./site.js";

const LAST_ANSWERS_MICROSECONDS = 200_000;
/** perfdhcp's status when some exchanges did not finish. */
const SOME_LOST = 3;

/** A steady load from ISC's own generator, which poses as a relay. */
export async function perfdhcp(guest: Guest, { seconds, rate, macs }: Settings): Promise<Work> {
  // The server behind this address may have changed.
  await guest.ip(`address replace ${SITE.relay}/16 dev eth0`, "neighbour flush dev eth0");
  const load = `-4 -l ${SITE.relay} -r ${rate} -p ${seconds} -R ${macs} -b mac=${mac(0)} -W ${LAST_ANSWERS_MICROSECONDS}`;
  const run = guest.spawn(["perfdhcp", ...load.split(" "), SITE.serverIP]);
  if ((await run.exited).code !== SOME_LOST) await run.result();
  await guest.ip(`address delete ${SITE.relay}/16 dev eth0`);

  const begun = /DISCOVER-OFFER.*?sent packets: (\d+)/s.exec(run.stdout)?.[1];
  const finished = /REQUEST-ACK.*?received packets: (\d+)/s.exec(run.stdout)?.[1];
  if (!begun || !finished) throw new Error(`perfdhcp printed no statistics:\n${run.tail()}`);
  return { exchanges: Number(finished), lost: Number(begun) - Number(finished), seconds };
}
