import { accept, buildRequest, readReply } from "#dhcp/client";
import { pause } from "#kube/backoff";
import { messageOf } from "#kube/errors";
import { DhcpClient } from "#sandbox/dhcp/client";
import type { Guest } from "#sandbox/network";
import { openSocketOn } from "#sandbox/socket";
import type { Random } from "../harness/churn.js";
import { mac } from "../harness/objects.js";
import type { AnswerJudge } from "./answers.js";
import type { Report } from "./report.js";

/** Time for a few of udhcpc's retries. */
const PATIENCE = { timeoutMs: 10_000 };

export interface Scene {
  random: Random;
  report: Report;
  signal: AbortSignal;
}

/** A machine whose claim stays. It boots and renews with a real client, and must get its one address each time. */
export async function keepBooting(guest: Guest, due: string, { random, report, signal }: Scene): Promise<void> {
  while (!signal.aborted) {
    const client = new DhcpClient(guest, "udhcpc");
    try {
      await client.bound(PATIENCE);
      await pause(random(2000), signal);
      await client.renew(PATIENCE);
      for (const { address } of client.leases) {
        if (address === due) report.count("udhcpc: leases and renewals");
        else report.violation(`${guest.mac} got ${address}, not ${due}`);
      }
      const discovers = client.process.output.match(/discover/gi)?.length ?? 1;
      report.count("udhcpc: repeated DISCOVERs", discovers - 1);
      if (client.process.output.includes("NAK")) report.violation(`${guest.mac} was refused ${due}`);
    } catch (error) {
      report.violation(messageOf(error));
    }
    await client.stop();
  }
}

/** Asks for leases in the names of the first `macs` machines, with or without a claim, and has each answer judged. */
export async function keepAsking(guest: Guest, macs: number, judge: AnswerJudge, scene: Scene): Promise<void> {
  const { random, report, signal } = scene;
  let xid = 0;
  const socket = openSocketOn(guest, "eth0", {
    onFrame(frame, at, length) {
      const reply = readReply(frame, at, length);
      if (!reply || reply.type === "NAK") return;
      judge.hear(reply);
      if (reply.type === "OFFER" && reply.xid === xid) socket.sendFrame(buildRequest(accept(reply)));
    },
    onError: (error) => report.violation(messageOf(error)),
  });
  while (!signal.aborted) {
    socket.sendFrame(buildRequest({ type: "DISCOVER", mac: mac(1 + random(macs)), xid: ++xid }));
    await pause(50, signal);
  }
  socket.close();
}
