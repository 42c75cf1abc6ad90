import { styleText } from "node:util";
import type { CommonFlags } from "./cluster.js";

export type Colour = "red" | "green" | "yellow" | "blue" | "cyan" | "magenta" | "dim" | "bold";

/** Text is cleaned when it is printed, so colour travels beside it and never inside it. */
export interface Painted {
  text: string;
  colour?: Colour;
}
export type Piece = string | Painted;

export const paint = (colour: Colour | undefined, text: string): Painted => ({ text, colour });

const UNPRINTABLE = /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;
const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;

/** Spells out whatever a terminal would obey instead of show. */
export const printable = (text: string): string => text.replace(UNPRINTABLE, escaped);

const printableLines = (text: string): string => text.split("\n").map(printable).join("\n");

const isTerminal = (stream: NodeJS.WriteStream): boolean => stream.isTTY && process.env.TERM !== "dumb";

function renderer(stream: NodeJS.WriteStream): (piece: Piece) => string {
  const coloured = isTerminal(stream) && !process.env.NO_COLOR;
  return (piece) => {
    if (typeof piece === "string") return printable(piece);
    const text = printable(piece.text);
    return coloured && piece.colour ? styleText(piece.colour, text, { validateStream: false }) : text;
  };
}

function writeLines(stream: NodeJS.WriteStream, lines: Piece[][]): void {
  const render = renderer(stream);
  clearProgress();
  stream.write(lines.map((line) => `${line.map(render).join("").trimEnd()}\n`).join(""));
}

/** One line on stdout. */
export const print = (...line: Piece[]): void => writeLines(process.stdout, [line]);

export const printLines = (lines: Piece[][]): void => writeLines(process.stdout, lines);

/** One line on stderr: whatever is not the answer itself. */
export const note = (...line: Piece[]): void => writeLines(process.stderr, [line]);

export const warn = (message: string): void => note(paint("yellow", "warning: "), message);

/** Prose, indented, as lines that fit the terminal. Elsewhere it stays one line, for grep. */
export function paragraph(text: string, indent = "", colour?: Colour): Piece[][] {
  const width = Math.max(20, (process.stdout.columns || 80) - indent.length);
  const lines = isTerminal(process.stdout)
    ? text.match(new RegExp(`\\S.{0,${width - 1}}(?=\\s|$)|\\S+`, "gs"))
    : [text];
  return (lines ?? []).map((line) => [indent, paint(colour, line)]);
}

/** Aligned columns, as kubectl prints them. A cell is one piece or several. */
export function printTable(header: string[], rows: (Piece | Piece[])[][]): void {
  const lines = [header.map((title) => paint("bold", title)), ...rows].map((row) => row.map((cell) => [cell].flat()));
  const widthOf = (cell: Piece[] = []) =>
    cell.reduce((sum, piece) => sum + printable(typeof piece === "string" ? piece : piece.text).length, 0);
  const widths = header.map((_, column) => lines.reduce((most, row) => Math.max(most, widthOf(row[column])), 0));
  printLines(
    lines.map((row) => row.flatMap((cell, column) => [...cell, " ".repeat((widths[column] ?? 0) - widthOf(cell) + 3)])),
  );
}

/** JSON or YAML on stdout. Several values become several YAML documents. */
export async function printData(format: NonNullable<CommonFlags["output"]>, ...values: unknown[]): Promise<void> {
  const write = format === "json" ? asJson : await yamlWriter();
  clearProgress();
  process.stdout.write(printableLines(values.map(write).join(format === "json" ? "" : "---\n")));
}

const asJson = (value: unknown): string => `${JSON.stringify(value, null, 2)}\n`;

async function yamlWriter(): Promise<(value: unknown) => string> {
  const { Document, visit } = await import("yaml");
  return (value) => {
    // kubectl reads YAML 1.1, where a bare 52:54:00:00:00:01 is a number.
    const document = new Document(value, { compat: "yaml-1.1", aliasDuplicateObjects: false });
    visit(document, {
      Scalar(_, node) {
        // An escape means the same character only between double quotes.
        if (typeof node.value === "string" && node.value.search(UNPRINTABLE) >= 0) node.type = "QUOTE_DOUBLE";
      },
    });
    return document.toString({ lineWidth: 0 });
  };
}

const QUIET_MS = 500;
const REDRAW_MS = 100;
let progressShown = false;
let progressDue = QUIET_MS;

/** A line on stderr that replaces itself. It shows only on a terminal, once the command has taken a moment. */
export function progress(what: string, done?: number, total?: number): void {
  if (!isTerminal(process.stderr) || performance.now() < progressDue) return;
  progressDue = performance.now() + REDRAW_MS;
  progressShown = true;
  const count = done === undefined ? "" : ` ${done}${total === undefined ? "" : `/${total}`}`;
  process.stderr.write(`\r${printable(`${what}${count}`).slice(0, (process.stderr.columns || 80) - 1)}\x1b[K`);
}

/** Printing anything does this too. */
export function clearProgress(): void {
  if (progressShown) process.stderr.write("\r\x1b[K");
  progressShown = false;
}
