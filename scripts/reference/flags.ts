import { envName, type Flags, flagName } from "#runtime/flags";
import { commandLine as agent } from "../../apps/agent/flags.js";
import { commandLine as controller } from "../../apps/controller/command-line.js";
import { features } from "../../apps/controller/features/index.js";
import { code, page, table } from "./markdown.js";

const section = ({ name, description, flags }: { name: string; description: string; flags: Flags }) => [
  `## ${name}`,
  description,
  table(
    ["Flag", "Environment variable", "Default", "Meaning"],
    Object.entries(flags).map(([key, { value, preset, help }]) => [
      code(value ? `${flagName(key)} <${value}>` : flagName(key)),
      code(envName(key)),
      preset ? code(preset) : "",
      help,
    ]),
  ),
];

export const flagsPage = () =>
  page(
    "Flags",
    "A flag overrides its environment variable. A switch's variable is `true` or `false`. For `berth`, see [its own page](../cli.md).",
    ...section(controller),
    "### Controllers",
    table(
      ["Name in `--controllers`", "Also", "Default", "Job"],
      features.map(({ name, aliases = [], offByDefault, description }) => [
        code(name),
        aliases.map(code).join(", "),
        offByDefault ? "off" : "on",
        description,
      ]),
    ),
    ...section(agent),
  );
