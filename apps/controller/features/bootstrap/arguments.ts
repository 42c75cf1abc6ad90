import { MACHINE_NAME_LABEL } from "#capi/kinds";
import { Blocked } from "./blocked.js";

const KUBELET_FLAG = "--kubelet-extra-args";
const MAX_LABEL_VALUE = 63;

export const runsKubelet = (args: string[] = []): boolean =>
  args.some((arg) => /^--(enable-worker|single)(=true)?$/.test(arg));

/** k0smotron's users quote this value for a shell. */
const unwrapped = (value: string) => value.replace(/^"([^"]*)"$|^'([^']*)'$/, "$1$2");

/** The user's arguments, with what ties the Node to its Machine. k0s keeps only the last kubelet flag, so they merge. */
export function installArguments(args: string[], node: { machine?: string; useSystemHostname?: boolean }): string[] {
  const others: string[] = [];
  const kubelet: string[] = [];
  for (let index = 0; index < args.length; index++) {
    const arg = args[index] ?? "";
    if (arg === KUBELET_FLAG) kubelet.push(unwrapped(args[++index] ?? ""));
    else if (arg.startsWith(`${KUBELET_FLAG}=`)) kubelet.push(unwrapped(arg.slice(KUBELET_FLAG.length + 1)));
    else if (/^--[\w-]+\s/.test(arg))
      throw new Blocked(
        `spec.args[${index}] has a space after its flag. Each item is one argument: write --flag=value.`,
      );
    else others.push(arg);
  }
  const { machine, useSystemHostname } = node;
  if (machine && !useSystemHostname && !kubelet.some((flags) => /(^|\s)--hostname-override\b/.test(flags)))
    kubelet.unshift(`--hostname-override=${machine}`);
  return [
    ...(machine && machine.length <= MAX_LABEL_VALUE ? [`--labels=${MACHINE_NAME_LABEL}=${machine}`] : []),
    ...others,
    ...(kubelet.length > 0 ? [`${KUBELET_FLAG}=${kubelet.join(" ")}`] : []),
  ];
}
