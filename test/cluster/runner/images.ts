import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { VERSION } from "#runtime/version";
import { run } from "#sandbox/process";
import { ROOT } from "../../../scripts/bundle.js";
import { BUSYBOX_IMAGE } from "../bed/node-config.js";
import { addBusybox, addNode } from "./rootfs.js";

const BASE_IMAGE = "localhost/node:24";
const PATH = "/usr/local/bin:/usr/bin:/bin";
// It writes caches to these folders, whatever its flags say.
const PRIVATE_BUILDAH = 'mount -t tmpfs tmpfs /var/lib && mount -t tmpfs tmpfs /var/cache && exec buildah "$@"';

/** Builds images in `folder`, with no image registry. Each function gives archives, and `busybox` comes first. */
export function imageBuilder(folder: string, signal: AbortSignal) {
  // In namespaces of its own, so that neither its mounts nor its children outlive it.
  const buildah = (...args: string[]) =>
    run(
      [
        ..."setpriv --pdeathsig KILL unshare --pid --fork --kill-child --mount-proc".split(" "),
        "sh",
        "-c",
        PRIVATE_BUILDAH,
        "buildah",
        `--root=${folder}/storage`,
        `--runroot=${folder}/run`,
        "--storage-driver=overlay",
        ...args,
      ],
      { name: `buildah ${args[0]}`, env: { BUILDAH_ISOLATION: "chroot", TMPDIR: folder }, signal },
    );
  const build = (name: string, ...args: string[]) =>
    buildah("bud", "--pull-never", `--cni-config-dir=${folder}/cni`, `--tag=${name}`, ...args);
  const archive = async (name: string) => {
    const file = join(folder, `${name.replace(/\W/g, "-")}.tar`);
    await buildah("push", name, `docker-archive:${file}:${name}`);
    return file;
  };

  const context = join(folder, "context");
  const root = join(context, "root");

  async function busybox(): Promise<string> {
    mkdirSync(root, { recursive: true });
    const recipe = `FROM scratch\nCOPY root /\nENV PATH=${PATH}\nCMD ["sleep", "2147483647"]\n`;
    writeFileSync(join(context, "Dockerfile"), recipe);
    await addBusybox(root);
    await build(BUSYBOX_IMAGE, context);
    return archive(BUSYBOX_IMAGE);
  }

  async function berth(): Promise<string[]> {
    await addNode(root);
    const [volumes] = await Promise.all([npmVolumes(folder), build(BASE_IMAGE, context)]);
    const programs = ["controller", "agent"].map(async (program) => {
      const name = `berth-${program}:${VERSION}`;
      await build(
        name,
        `--file=${ROOT}/Dockerfile.${program}`,
        `--build-arg=BASE_IMAGE=${BASE_IMAGE}`,
        ...volumes,
        ROOT,
      );
      return archive(name);
    });
    return Promise.all(programs);
  }

  return { busybox, berth };
}

/** Lends the build stage this machine's npm registry, its certificates and its cache. */
async function npmVolumes(folder: string): Promise<string[]> {
  const settings = await run(["npm", "config", "list", "--json"]);
  const { registry, cache, cafile } = JSON.parse(settings) as { registry: string; cache: string; cafile?: string };
  const authority = cafile ?? process.env.NODE_EXTRA_CA_CERTS;
  const npmrc = [`registry=${registry}`, "prefer-offline=true", "update-notifier=false"];
  writeFileSync(join(folder, "npmrc"), [...npmrc, ...(authority ? ["cafile=/root/ca.crt"] : [])].join("\n"));
  mkdirSync(cache, { recursive: true });
  return [
    `--volume=${folder}/npmrc:/root/.npmrc:ro`,
    `--volume=${cache}:/root/.npm`,
    ...(authority ? [`--volume=${authority}:/root/ca.crt:ro`] : []),
  ];
}
