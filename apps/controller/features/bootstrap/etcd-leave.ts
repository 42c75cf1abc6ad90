import type { Plan } from "./plan.js";
import { command } from "./shell.js";

const SCRIPT = "/etc/berth/etcd-leave.sh";
const SERVICE = "berth-etcd-leave.service";
const UNIT = `[Unit]
Description=Leave etcd when this controller is removed
After=k0scontroller.service network-online.target

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStop=/bin/sh ${SCRIPT}

[Install]
WantedBy=multi-user.target
`;

/** Before v1.31.6, a member has to leave etcd by itself. It does so only when marked, or a reboot would remove it. */
export function etcdLeave(k0s: string, name: string, version: string | undefined): Plan {
  const release = version?.match(/\d+\.\d+\.\d+/)?.[0];
  if (!release || release.localeCompare("1.31.6", "en", { numeric: true }) >= 0) return { files: [], steps: [] };
  const mark = "jsonpath={.metadata.annotations.k0smotron\\.io/leave}";
  const readMark = command(k0s, "kubectl", "get", "controlnodes", name, "-o", mark);
  return {
    files: [
      { path: SCRIPT, mode: 0o700, content: `[ "$(${readMark})" != true ] || ${command(k0s, "etcd", "leave")}\n` },
      { path: `/etc/systemd/system/${SERVICE}`, mode: 0o644, content: UNIT },
    ],
    steps: [`if command -v systemctl >/dev/null; then systemctl enable --now ${SERVICE}; fi`],
  };
}
