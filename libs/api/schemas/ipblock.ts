import * as z from "zod";
import { copiedBoot } from "./boot.js";
import { atomic, time } from "./fields.js";

const entry = z.object({
  owner: z.string().describe("Kind/namespace/name/NIC of the holder."),
  pool: z.string().describe("The IPPool that the address came from, as namespace/name."),
  mac: z.string().optional().describe("The MAC that DHCP gives this address to."),
  hostname: z.string().optional().describe("The host name sent with it."),
  boot: copiedBoot.optional().describe("The holder's own settings for network boot."),
  paused: z.boolean().optional().describe("The holder keeps the address, but gets no DHCP answer."),
  since: time.describe("When the holder got this address for this MAC. Of two entries with one MAC, the older counts."),
  longestLease: z.int().optional().describe("The longest lease, in seconds, that the holder may have been granted."),
  releasedAt: time.optional().describe("When the holder was found gone. A released entry is not served."),
  reusableAt: time.optional().describe("When another holder may get the address."),
  ownerMissing: z
    .boolean()
    .optional()
    .describe("Nobody saw the holder being deleted, so a restore may yet bring it back."),
});

const entryFields = Object.entries(entry.shape).map(([name, { description }]) => `${name}: ${description}`);

export const ipBlock = z
  .object({
    spec: z
      .object({
        network: z.string().describe("The network, as namespace/name."),
        cidr: z.string().describe("The aligned /24 that the block covers."),
        revision: z.int().optional().describe("Counts writes, so that even one that changes no entry stops a rival's."),
        entries: z.record(z.string(), entry).meta({
          description: `The holder of each address that has been used. ${entryFields.join(" ")}`,
          // Checking 256 entries field by field doubles the time of a write, and only the controller writes them.
          additionalProperties: undefined,
          "x-kubernetes-preserve-unknown-fields": true,
          maxProperties: 256,
          ...atomic,
        }),
      })
      .describe("The entries. They are in the spec so that every backup has them."),
  })
  .describe(
    "One /24 of a network's ledger: who holds which address. Written by the controller. Back it up; do not edit or delete it.",
  );
