import type { SigningRequest } from "./kinds.js";
import type { AltName } from "./names.js";

const NODE_USER = "system:node:";
const USAGES = ["digital signature", "server auth"];
/** In base64. A kubelet's takes under 2,000. */
const MAX_REQUEST = 32_768;

export type Shape = { node: string; names: AltName[] } | { fault: string };

/** Which node asks for which names, if this is exactly a kubelet's request for its own serving certificate. */
export async function shapeOf({ request, username = "", groups, usages = [] }: SigningRequest["spec"]): Promise<Shape> {
  if (!username.startsWith(NODE_USER) || !groups?.includes("system:nodes"))
    return { fault: `${JSON.stringify(username)} asked, who is not a node` };
  const needed = usages.filter((usage) => usage !== "key encipherment").sort();
  if (needed.join() !== USAGES.join())
    return { fault: `its usages are not exactly ${USAGES.join(", ")} and, optionally, key encipherment` };
  if (request.length > MAX_REQUEST) return { fault: `spec.request is longer than ${MAX_REQUEST} characters` };
  // Most controllers never see a request, and need not hold the ASN.1 library in memory.
  const { readRequest } = await import("./pkcs10.js");
  const read = await readRequest(Buffer.from(request, "base64").toString(), username);
  return "fault" in read ? read : { node: username.slice(NODE_USER.length), ...read };
}
