import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { toAddress } from "#ipam/address";
import { scratchFolder } from "#sandbox/isolation";
import type { Guest } from "#sandbox/network";
import { macOf, numbers } from "./fleet.js";
import type { Work } from "./measure.js";
import type { Settings } from "./scenario.js";
import { SITE } from "./site.js";

const LAST_ANSWERS_MICROSECONDS = 200_000;
/** perfdhcp's status when some exchanges did not finish. */
const SOME_LOST = 3;

/** A steady load from ISC's own generator, which poses as a relay. */
export async function perfdhcp(guest: Guest, { seconds, rate, macs }: Settings, expected?: Uint32Array): Promise<Work> {
  const known = numbers(macs).map(macOf);
  const macFile = join(scratchFolder("perfdhcp"), "macs");
  writeFileSync(macFile, known.join("\n"));
  // The server behind this address may have changed.
  await guest.ip(`address replace ${SITE.relay}/16 dev eth0`, "neighbour flush dev eth0");
  const load = `-4 -l ${SITE.relay} -r ${rate} -p ${seconds} -x l -W ${LAST_ANSWERS_MICROSECONDS}`;
  const run = guest.spawn(["perfdhcp", ...load.split(" "), "-M", macFile, SITE.serverIP]);
  if ((await run.exited).code !== SOME_LOST) await run.result();
  await guest.ip(`address delete ${SITE.relay}/16 dev eth0`);

  const begun = /DISCOVER-OFFER.*?sent packets: (\d+)/s.exec(run.stdout)?.[1];
  const finished = /REQUEST-ACK.*?received packets: (\d+)/s.exec(run.stdout)?.[1];
  if (!begun || !finished) throw new Error(`perfdhcp printed no statistics:\n${run.tail()}`);
  if (expected) checkLeases(run.stdout, known, expected);
  return { exchanges: Number(finished), lost: Number(begun) - Number(finished), seconds };
}

/** perfdhcp lists each lease by its client identifier, which is 01 and the MAC. */
function checkLeases(output: string, macs: string[], expected: Uint32Array): void {
  const due = new Map(macs.map((mac, n) => [mac.replaceAll(":", ""), expected[n]]));
  const leases = [...output.matchAll(/^01([\da-f]{12}),([\d.]+),/gm)];
  if (leases.length === 0) throw new Error(`perfdhcp listed no lease:\n${output.slice(-1000)}`);
  const wrong = leases.find(([, mac = "", address = ""]) => due.get(mac) !== toAddress(address));
  if (wrong) throw new Error(`${wrong[1]} was given ${wrong[2]}, which is not its address`);
}
