import { CNI_PLUGINS } from "../runner/tools.js";

/** On every node. It sleeps unless given a command, so it is also the pods' pause image. */
export const BUSYBOX_IMAGE = "localhost/busybox:1";
export const POD_RANGE = "10.244.0.0/16";
export const SERVICE_RANGE = "10.96.0.0/16";

/** What a kubelet insists on. Each node sees these values in files of its own, and the kernel's stay as they are. */
const KERNEL_SETTINGS = {
  "vm/overcommit_memory": 1,
  "vm/panic_on_oom": 0,
  "kernel/panic": 10,
  "kernel/panic_on_oops": 1,
  "kernel/keys/root_maxkeys": 1_000_000,
  "kernel/keys/root_maxbytes": 25_000_000,
};

/** A node's process 1. `$1` is its name, and `$2` a folder whose `etc` is laid over the machine's. */
export const bootScript = (mountCgroups: string) => `set -e
hostname "$1"
for folder in /run /var/lib /var/log; do mount -t tmpfs tmpfs $folder; done
mkdir "$2/work"
mount -t overlay -o "lowerdir=/etc,upperdir=$2/etc,workdir=$2/work" overlay /etc
${mountCgroups}
mount --bind /proc/sys/net /proc/sys/net
mount --rbind /proc/sys /proc/sys
mount -o remount,bind,ro /proc/sys
pretend() { file=$(mktemp -p /run); echo "$2" > "$file"; mount --bind "$file" "/proc/sys/$1"; }
${Object.entries(KERNEL_SETTINGS)
  .map(([name, value]) => `pretend ${name} ${value}`)
  .join("\n")}
echo 1 > /proc/sys/net/ipv4/ip_forward
mount --make-rshared /
sleep infinity &
echo booted
wait`;

export const containerdConfig = `version = 2
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "${BUSYBOX_IMAGE}"
restrict_oom_score_adj = true
disable_apparmor = true
cni = { bin_dir = "${CNI_PLUGINS}", conf_dir = "/etc/kubernetes/cni" }
`;

export const cniConfig = (subnet: string) => ({
  cniVersion: "0.3.1",
  name: "pods",
  plugins: [{ type: "ptp", ipam: { type: "host-local", subnet, routes: [{ dst: "0.0.0.0/0" }] } }],
});

export const kubeletConfig = {
  apiVersion: "kubelet.config.k8s.io/v1beta1",
  kind: "KubeletConfiguration",
  authentication: { x509: { clientCAFile: "/etc/kubernetes/ca.crt" } },
  staticPodPath: "/etc/kubernetes/manifests",
  volumePluginDir: "/var/lib/kubelet/volume-plugins",
  resolvConf: "",
  protectKernelDefaults: true,
  oomScoreAdj: 0,
  failSwapOn: false,
  makeIPTablesUtilChains: false,
  // An image that is collected could not be pulled again, and the machine's free space is not the node's business.
  imageGCHighThresholdPercent: 100,
  evictionHard: { "memory.available": "0%", "nodefs.available": "0%", "imagefs.available": "0%" },
  nodeStatusUpdateFrequency: "2s",
};

export const proxyConfig = {
  apiVersion: "kubeproxy.config.k8s.io/v1alpha1",
  kind: "KubeProxyConfiguration",
  mode: "nftables",
  clusterCIDR: POD_RANGE,
  oomScoreAdj: 0,
  // Zero leaves the kernel's limits alone.
  conntrack: { maxPerCore: 0, tcpEstablishedTimeout: "0s", tcpCloseWaitTimeout: "0s" },
};
