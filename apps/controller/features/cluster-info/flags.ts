import { isIP } from "node:net";
import { parseKey, type Ref } from "#kube/object";
import { optionalFlag, presetFlag, type Values, wholeNumber } from "#runtime/flags";
import { parseListenAddress } from "#runtime/health";

const LABEL = "[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?";
const DNS_NAME = `${LABEL}(\\.${LABEL})*`;

const tidy = (text: string) => text.trim().toLowerCase();

function matching(text: string, pattern: string, what: string): string {
  if (text.length <= 253 && new RegExp(`^${pattern}$`).test(text)) return text;
  throw new Error(`"${text}" is not ${what}`);
}

function parseHost(text: string): string {
  const host = tidy(text).replace(/^\[(.*)\]$|\.$/, "$1");
  return isIP(host) ? host : matching(host, DNS_NAME, "an IP address or a host name; a port goes in --agent-port");
}

const parseRef = (text: string): Ref => parseKey(matching(tidy(text), `${LABEL}/${DNS_NAME}`, "namespace/name"));

const refFlag = (what: string) => optionalFlag("namespace/name", `${what} before the log server`, parseRef);

export const flags = {
  hubKubeconfig: optionalFlag("file", "The kubeconfig of the hub that cluster-info reports to"),
  clusterName: optionalFlag("name", "This cluster's name on the hub", (text) =>
    matching(tidy(text), LABEL, "a namespace's name: at most 63 letters, digits and dashes"),
  ),
  agentAddress: optionalFlag("host", "The address or host name at which the log server is reached", parseHost),
  agentIngress: refFlag("The Ingress"),
  agentService: refFlag("The LoadBalancer Service"),
  agentRoute: refFlag("The OpenShift Route"),
  agentPort: optionalFlag(
    "n",
    "The port at which the log server is reached (default: 443 by Ingress or Route, else the one it listens on)",
    wholeNumber(0, 65535),
  ),
  logServerAddress: presetFlag("host:port", "Where the log server listens", ":9472", parseListenAddress),
};

export type Options = Values<typeof flags>;

/** A log server that nobody could find is not run. */
export const wantsLogServer = ({ agentAddress, agentIngress, agentService, agentRoute }: Options): boolean =>
  Boolean(agentAddress ?? agentIngress ?? agentService ?? agentRoute);
