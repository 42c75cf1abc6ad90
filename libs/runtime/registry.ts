import type { Feature } from "./feature.js";
import { type Flags, optionalFlag, presetFlag, wholeNumber } from "./flags.js";

const workerCount = wholeNumber(1, 256);

/** Reads a `--controllers` list. Throws every error in it, one on each line. */
function selectFeatures(features: Feature[], list: string): Feature[] {
  const entries = list
    .split(",")
    .map((entry) => entry.trim())
    .filter(Boolean);
  const errors = new Set<string>();
  const decided = new Map<Feature, boolean>();
  for (const entry of entries.filter((entry) => entry !== "*")) {
    const on = !entry.startsWith("-");
    const name = on ? entry : entry.slice(1);
    const feature = features.find((candidate) => candidate.name === name || candidate.aliases?.includes(name));
    if (!feature)
      errors.add(`"${name}" is not a controller (there are: ${features.map(({ name }) => name).join(", ")})`);
    else if (decided.get(feature) === !on) errors.add(`"${feature.name}" is switched both on and off`);
    else decided.set(feature, on);
  }
  const selected = features.filter(
    (feature) => decided.get(feature) ?? (entries.includes("*") && !feature.offByDefault),
  );
  if (errors.size === 0 && selected.length === 0)
    errors.add(`"${list}" enables nothing; for all but one, write "*,-name"`);
  if (errors.size > 0) throw new Error([...errors].join("\n"));
  return selected;
}

const workersKey = ({ name }: Feature) =>
  `concurrent-${name}-workers`.replace(/-(.)/g, (_, letter: string) => letter.toUpperCase());

/** The flags that follow from a list of features. */
export function registryFlags(features: Feature[]) {
  const each: Flags = {};
  for (const feature of features) {
    Object.assign(each, feature.flags);
    each[workersKey(feature)] = optionalFlag(
      "n",
      `Workers for ${feature.name} (default: --threadiness, else ${feature.workers})`,
      workerCount,
    );
  }
  return {
    controllers: presetFlag(
      "list",
      "The controllers to run: name, -name, and * for all that are on by default",
      "*",
      (list) => selectFeatures(features, list),
    ),
    threadiness: optionalFlag("n", "Workers for every controller without a count of its own", workerCount),
    ...(each as object),
  };
}

export function workersOf(feature: Feature, options: Record<string, unknown>): number {
  return (options[workersKey(feature)] ?? options.threadiness ?? feature.workers) as number;
}

export function describeFeatures(features: Feature[]): string {
  const lines = features.map(({ name, description, offByDefault, aliases }) => {
    const notes = [offByDefault && "off by default", aliases && `also ${aliases.join(", ")}`].filter(Boolean);
    return `  ${name.padEnd(14)}${description}${notes.length > 0 ? ` (${notes.join("; ")})` : ""}`;
  });
  return `\nControllers:\n${lines.join("\n")}`;
}
