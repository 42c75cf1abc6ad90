import { buildRequest, type Request } from "#dhcp/client";
import { HEADERS } from "#dhcp/frame";
import { FIELD, OPTION } from "#dhcp/protocol";
import { mac } from "../harness/objects.js";
import { SITE } from "./site.js";

const text = (value: string) => Buffer.from(value);

/** Clients differ in what they ask for, what they tell, how long their frames are, and how they want the answer. */
const CLIENTS: Partial<Request>[] = [
  { parameters: [1, 3, 6] },
  { parameters: [1, 3, 6, 12, 15, 28, 42], maxSize: 576, options: { 60: text("udhcp 1.36.1") } },
  { parameters: [1, 28, 2, 3, 15, 6, 119, 12, 44, 47, 26, 121, 42], options: { 12: text("postgres-replica") } },
  {
    parameters: [1, 3, 6, 15, 31, 33, 43, 44, 46, 47, 119, 121, 249, 252],
    broadcast: true,
    options: { 12: text("DESKTOP-4F7K2QX"), 60: text("MSFT 5.0") },
  },
  {
    parameters: [1, 121, 3, 6, 12, 15, 26, 28, 33, 42, 51, 54, 58, 59, 119],
    maxSize: 1472,
    options: { 60: text("dhcpcd-10.0.6:Linux-6.8.0:x86_64:GenuineIntel"), 224: Buffer.alloc(250, 1) },
  },
];

/** Each client's two frames, and the places in its REQUEST that are filled from the offer. */
export const TEMPLATES = CLIENTS.map((client) => {
  const common = { ...client, mac: mac(0), xid: 0 };
  const request = buildRequest({ ...common, type: "REQUEST", requested: SITE.start, serverId: SITE.serverIP });
  const valueAt = (code: number) => request.indexOf(Buffer.of(code, 4), HEADERS + FIELD.options) + 2;
  return {
    discover: buildRequest({ ...common, type: "DISCOVER" }),
    request,
    requestedAt: valueAt(OPTION.requestedAddress),
    serverIdAt: valueAt(OPTION.serverId),
  };
});
