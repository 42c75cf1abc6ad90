import { Command, Option } from "commander";
import { messageOf } from "#kube/errors";
import { VERSION } from "./version.js";

export interface Flag<T> {
  help: string;
  /** What `--help` calls the value. A flag without one is a switch. */
  value?: string;
  /** The default, as a user would type it. */
  preset?: string;
  /** Throws the cause if the text is no good. */
  parse(text: string | undefined): T;
}

/** Keyed in camel case: `httpAddress` is `--http-address` and `BERTH_HTTP_ADDRESS`. */
export type Flags = Record<string, Flag<unknown>>;
export type Values<F extends Flags> = { [Key in keyof F]: ReturnType<F[Key]["parse"]> };

export const flagName = (key: string): string => `--${key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
export const envName = (key: string): string => `BERTH_${flagName(key).slice(2).replaceAll("-", "_").toUpperCase()}`;

export function switchFlag(help: string): Flag<boolean> {
  return {
    help,
    parse(text = "false") {
      if (/^(true|1)$/i.test(text)) return true;
      if (/^(false|0)$/i.test(text)) return false;
      throw new Error(`"${text}" is neither true nor false`);
    },
  };
}

export function optionalFlag<T = string>(
  value: string,
  help: string,
  parse = (text: string) => text as T,
): Flag<T | undefined> {
  return { value, help, parse: (text) => (text === undefined ? undefined : parse(text)) };
}

export function presetFlag<T = string>(
  value: string,
  help: string,
  preset: string,
  parse = (text: string) => text as T,
): Flag<T> {
  return { value, help, preset, parse: (text = preset) => parse(text) };
}

export const wholeNumber =
  (min: number, max: number) =>
  (text: string): number => {
    if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    throw new Error(`"${text}" is not a whole number from ${min} to ${max}`);
  };

export const oneOf =
  <const T extends string>(choices: readonly T[]) =>
  (text: string): T => {
    const choice = choices.find((candidate) => candidate === text.toLowerCase());
    if (choice) return choice;
    throw new Error(`"${text}" is not one of ${choices.join(", ")}`);
  };

export interface CommandLine<F extends Flags> {
  name: string;
  description: string;
  flags: F;
  /** Printed after the flags in `--help`. */
  epilogue?: string;
  /** Errors that span flags. A flag that did not parse is undefined here. */
  check?(values: Partial<Values<F>>): string[];
}

/** Every error is gathered, so that one run shows all that is wrong. `--help` and `--version` print and exit. */
export function parseFlags<F extends Flags>(
  program: CommandLine<F>,
  args: string[],
): { values: Values<F> } | { errors: string[] } {
  const command = new Command(program.name)
    .description(program.description)
    .version(VERSION, "--version")
    .addHelpText(
      "after",
      `\nEach flag is also an environment variable: --log-level is BERTH_LOG_LEVEL.\n${program.epilogue ?? ""}`,
    )
    .allowUnknownOption()
    .allowExcessArguments()
    .configureHelp({ optionTerm: ({ flags }) => flags.replace(" [true|false]", "").replace(/\[(.*)\]$/, "<$1>") });
  for (const [key, { value = "true|false", help, preset }] of Object.entries(program.flags)) {
    // Values are optional to commander, which would otherwise exit at the first one missing.
    const option = new Option(`${flagName(key)} [${value}]`, preset ? `${help} (default: ${preset})` : help);
    // `--no-dhcp` is a switch of its own, not the negation of one.
    option.negate = false;
    command.addOption(option);
  }
  // commander reads `--controllers -a,*` as two flags.
  const given = command.parse(joinValues(args, program.flags), { from: "user" }).opts<Record<string, string | true>>();

  const errors = command.args.map((arg) =>
    arg.startsWith("-") ? `${arg}: no such flag` : `${arg}: only flags are taken`,
  );
  const values: Record<string, unknown> = {};
  for (const [key, flag] of Object.entries(program.flags)) {
    const text = given[key] ?? (process.env[envName(key)] || undefined);
    try {
      if (text === true && flag.value) throw new Error("needs a value");
      values[key] = flag.parse(text?.toString());
    } catch (error) {
      const source = key in given ? flagName(key) : `${flagName(key)} (${envName(key)})`;
      errors.push(
        ...messageOf(error)
          .split("\n")
          .map((cause) => `${source}: ${cause}`),
      );
    }
  }
  errors.push(...(program.check?.(values as Partial<Values<F>>) ?? []));
  return errors.length > 0 ? { errors } : { values: values as Values<F> };
}

function joinValues(args: string[], flags: Flags): string[] {
  const takesValue = new Set(
    Object.keys(flags)
      .filter((key) => flags[key]?.value)
      .map(flagName),
  );
  const joined: string[] = [];
  for (const arg of args) {
    if (takesValue.has(joined.at(-1) ?? "") && !arg.startsWith("--")) joined.push(`${joined.pop()}=${arg}`);
    else joined.push(arg);
  }
  return joined;
}
