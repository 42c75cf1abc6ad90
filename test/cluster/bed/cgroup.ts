import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

const MOUNT = "/sys/fs/cgroup";

export interface CgroupFolder {
  path: string;
  /** A version 1 hierarchy's, such as `cpu,cpuacct` or `name=systemd`. Empty for version 2. */
  controllers: string;
}

const read = (...path: string[]) => readFileSync(join(...path), "utf8").trim();
const mountPoint = (controllers: string) => join(MOUNT, controllers.replace("name=", ""));

/** One cgroup: a folder in each hierarchy of version 1, or a single folder of version 2. */
export class Cgroup {
  constructor(readonly folders: CgroupFolder[]) {}

  /** Where to make cgroups: below our own, or at the root in version 2, where one with processes cannot delegate. */
  static ofMachine(): Cgroup {
    if (existsSync(join(MOUNT, "cgroup.controllers"))) return new Cgroup([{ path: MOUNT, controllers: "" }]);
    const folders = read("/proc/self/cgroup")
      .split("\n")
      .map((line) => line.split(":"))
      .map(([, controllers = "", ...own]) => ({ path: join(mountPoint(controllers), own.join(":")), controllers }));
    return new Cgroup(folders.filter(({ path, controllers }) => controllers && existsSync(path)));
  }

  child(name: string): Cgroup {
    return new Cgroup(this.folders.map((folder) => ({ ...folder, path: join(folder.path, name) })));
  }

  create(): this {
    for (const { path, controllers } of this.folders) {
      mkdirSync(path);
      // A new cpuset of version 1 is empty, and takes no process.
      if (!controllers.split(",").includes("cpuset")) continue;
      for (const file of ["cpuset.cpus", "cpuset.mems"]) writeFileSync(join(path, file), read(dirname(path), file));
    }
    return this;
  }

  add(pid: number | string): void {
    for (const { path } of this.folders) writeFileSync(join(path, "cgroup.procs"), String(pid));
  }

  moveProcessesTo(other: Cgroup): void {
    for (const pid of read(this.folders[0]!.path, "cgroup.procs").split("\n")) other.add(pid);
  }

  /** Lets the children use every controller. This cgroup must hold no process. */
  delegate(): this {
    for (const { path } of this.folders.filter(({ controllers }) => !controllers)) {
      writeFileSync(join(path, "cgroup.subtree_control"), read(path, "cgroup.controllers").replace(/\S+/g, "+$&"));
    }
    return this;
  }

  /** Shell commands that mount the hierarchies afresh. In a cgroup namespace, only its own part then shows. */
  mountCommands(): string {
    const mounts = this.folders.map(({ controllers }) => {
      if (!controllers) return `mount -t cgroup2 cgroup2 ${MOUNT}`;
      const options = controllers.startsWith("name=") ? `none,${controllers}` : controllers;
      return `mkdir ${mountPoint(controllers)}; mount -t cgroup -o ${options} cgroup ${mountPoint(controllers)}`;
    });
    return [`mount -t tmpfs tmpfs ${MOUNT}`, ...mounts].join("\n");
  }
}
