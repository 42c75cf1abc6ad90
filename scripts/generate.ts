import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { crds } from "#api/crds";
import { chart } from "./deploy/chart.js";
import { clusterctl } from "./deploy/clusterctl.js";
import { hostedOperator } from "./deploy/hosted.js";
import { manifests, remoteAccounts, staticPodComponent } from "./deploy/manifests.js";
import { monitoringFiles } from "./deploy/monitoring.js";
import { render } from "./deploy/template.js";
import { fieldsPage } from "./reference/fields.js";
import { flagsPage } from "./reference/flags.js";
import { metricsPage } from "./reference/metrics.js";

function write(folder: string, files: Record<string, string>): void {
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
}

const wholeFolders = {
  "deploy/crds": Object.fromEntries(crds().map((crd) => [`${crd.metadata.name}.yaml`, render([crd])])),
  "deploy/manifests": manifests(),
  "deploy/components/static-pod-set": staticPodComponent(),
  "deploy/remote": remoteAccounts(),
  "deploy/hosted": hostedOperator(),
  "deploy/clusterctl": clusterctl(),
  "deploy/monitoring": monitoringFiles,
  "docs/reference": { "fields.md": fieldsPage(), "flags.md": flagsPage(), "metrics.md": await metricsPage() },
};
for (const [folder, files] of Object.entries(wholeFolders)) {
  rmSync(folder, { recursive: true, force: true });
  write(folder, files);
}
write("deploy/chart", chart());
