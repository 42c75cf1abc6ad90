import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { needsOf } from "#runtime/feature";
import { features } from "./index.js";

const FOLDER = fileURLToPath(new URL(".", import.meta.url));
const featureOf = (path) => path.split("/")[0];

test("no feature imports another", () => {
  const imports = readdirSync(FOLDER, { recursive: true })
    .filter((file) => file.includes("/") && file.endsWith(".ts"))
    .flatMap((file) =>
      [...readFileSync(join(FOLDER, file), "utf8").matchAll(/(?:from |import\()"(\.[^"]+)"/g)].map(([, path]) => ({
        file,
        target: join(dirname(file), path),
      })),
    );
  expect(imports).not.toEqual([]);
  expect(imports.filter(({ file, target }) => ![featureOf(file), ".."].includes(featureOf(target)))).toEqual([]);
});

test("until a feature is used, no workloads or Secrets are cached but LoadBalancer Services and DaemonSets", () => {
  const costly = /^(pods|secrets|configmaps|deployments|statefulsets|daemonsets|services|endpointslices)$/;
  const eager = features.flatMap((feature) =>
    needsOf(feature)
      .watches.filter(({ plural, lazy, local, name }) => costly.test(plural) && !lazy && !local && !name)
      .map(({ plural, fieldSelector }) => [feature.name, feature.privileged, plural, fieldSelector]),
  );
  expect(eager).toEqual([
    ["service-address", true, "services", "spec.type=LoadBalancer"],
    ["daemonset-rollout", true, "daemonsets", undefined],
  ]);
});
