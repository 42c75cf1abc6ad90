import { createHash } from "node:crypto";
import { mkdir, mkdtemp, rename, rm, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { EnvHttpProxyAgent, fetch } from "undici";
import { run } from "./process.js";
import { findTool, searchPath } from "./tools.js";

export const KUBERNETES = "1.34";
const ENVTEST = `envtest-v${KUBERNETES}.1`;
const ENVTEST_RELEASE = `https://github.com/kubernetes-sigs/controller-tools/releases/download/${ENVTEST}`;
const ENVTEST_BUNDLES: Partial<Record<NodeJS.Architecture, Bundle>> = {
  x64: {
    url: `${ENVTEST_RELEASE}/${ENVTEST}-linux-amd64.tar.gz`,
    sha512:
      "c5e7c237ae18a8c65d0df1214b864ecd19aa9ff4f1383dbd477c202546d778c0f74efe15750ec38f57d8de26ba17cd62f404446cdd3c975399a5d4589de35cdd",
  },
  arm64: {
    url: `${ENVTEST_RELEASE}/${ENVTEST}-linux-arm64.tar.gz`,
    sha512:
      "bf13d2456183e66d084e28e1c9eed6a408fb77a06d8d1fd0461a7d9bc0c90b63d29ea67870b28f80d1f992acb026007d6f43987753c859c81d6a78bc1ca2c903",
  },
};
const PROGRAMS = ["etcd", "kube-apiserver", "kubectl"];

interface Bundle {
  url: string;
  sha512: string;
}

/** Puts the programs somewhere below `staging`, and gives their folder. */
export type Source = (staging: string, signal?: AbortSignal) => Promise<string>;

export function cacheFolder(): string {
  return join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "berth", `kubernetes-${KUBERNETES}`);
}

/** Looks in KUBEBUILDER_ASSETS, then on the PATH, then in the cache. */
export function findBinary(name: string): string | undefined {
  return findTool(name, [process.env.KUBEBUILDER_ASSETS, searchPath(), cacheFolder()].join(delimiter));
}

function hasControlPlane(): boolean {
  return Boolean(findBinary("etcd") && findBinary("kube-apiserver"));
}

/** Fills the cache if need be. Call it before entering the sandbox, which has no route out. */
export async function ensureControlPlane(announce: (message: string) => void, signal?: AbortSignal): Promise<void> {
  if (hasControlPlane()) return;
  announce(`Fetching etcd and kube-apiserver ${KUBERNETES} into ${cacheFolder()}; this happens once.`);
  const source = findTool("micromamba") ? fromCondaForge : fromEnvtest(ENVTEST_BUNDLES[process.arch]);
  try {
    await fillCache(cacheFolder(), source, signal);
  } catch (cause) {
    throw new Error(
      `cannot fetch etcd and kube-apiserver: ${(cause as Error).message}\n` +
        "To use your own, put both on the PATH, or in a folder named by KUBEBUILDER_ASSETS.",
      { cause },
    );
  }
}

/** Each program arrives by one rename, so runs that fill the cache at once never see half a file. */
export async function fillCache(cache: string, source: Source, signal?: AbortSignal): Promise<void> {
  await mkdir(cache, { recursive: true });
  const staging = await mkdtemp(join(cache, "staging-"));
  try {
    const folder = await source(staging, signal);
    for (const program of PROGRAMS) await rename(join(folder, program), join(cache, program));
  } finally {
    await rm(staging, { recursive: true, force: true });
  }
}

const fromCondaForge: Source = async (staging, signal) => {
  const prefix = join(staging, "env");
  const packages = [`kubernetes-server=${KUBERNETES}`, `kubernetes-client=${KUBERNETES}`, "etcd"];
  await run(["micromamba", "create", "-qy", "-r", staging, "-p", prefix, "-c", "conda-forge", ...packages], {
    signal,
  });
  return join(prefix, "bin");
};

export function fromEnvtest(bundle: Bundle | undefined): Source {
  return async (staging, signal) => {
    if (!bundle) throw new Error(`there is no download for ${process.arch}`);
    const response = await fetch(bundle.url, { dispatcher: new EnvHttpProxyAgent(), signal }).catch((error: Error) => {
      throw new Error(`${bundle.url}: ${((error.cause ?? error) as Error).message}`);
    });
    if (!response.ok) throw new Error(`${bundle.url} answered ${response.status}`);
    const bytes = Buffer.from(await response.arrayBuffer());
    if (createHash("sha512").update(bytes).digest("hex") !== bundle.sha512) {
      throw new Error(`${bundle.url} does not have the expected SHA-512`);
    }
    const archive = join(staging, "envtest.tar.gz");
    await writeFile(archive, bytes);
    await run(["tar", "--no-same-owner", "-xzf", archive, "-C", staging]);
    return join(staging, "controller-tools", "envtest");
  };
}
