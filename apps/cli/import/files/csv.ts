import { type Info, parse } from "csv-parse/sync";
import { type Findings, type Parser, quote, readMac } from "./host.js";

type Field = "mac" | "address" | "name" | "network";
type Columns = Partial<Record<Field, number>>;

interface Row {
  line: number;
  cells: string[];
}

const DELIMITERS = [",", ";", "\t", "|"];
const SAMPLE_ROWS = 100;
/** Headings in lower case without punctuation, the likeliest first. */
const HEADINGS: Record<Field, RegExp[]> = {
  mac: [/^(mac|hw|hardware|ether|ethernet|physical)(addr|address|adresse)?$/, /^(clientid|dhcpidentifier)$/],
  address: [/^(fixed|static|reserved)?ip(v4)?(addr|address|adresse)?$/, /^(fixed)?(addr|address)$/],
  name: [/^host(name)?$/, /^(vm|machine|device|computer|client|dns)?name$/, /^(fqdn|machine|device|server)$/],
  network: [/^network(name)?$/],
};

const looksLikeAddress = (cell: string) => /^\d+(\.\d+){3}/.test(cell);
const isMac = (cell: string) => readMac(cell) !== undefined;
const isData = ({ cells }: Row) => cells.some((cell) => isMac(cell) || looksLikeAddress(cell));
const headed = ({ cells }: Row, pattern: RegExp) =>
  cells.flatMap((cell, column) => (pattern.test(cell.toLowerCase().replace(/\(.*\)|[^a-z0-9]/g, "")) ? [column] : []));

export const parseCsv: Parser = (text, findings) => {
  const rows = readRows(text, delimiterOf(text), findings);
  const firstData = rows.findIndex(isData);
  const top = firstData < 0 ? rows : rows.slice(0, firstData);
  const header = top.findLast((row) => HEADINGS.mac.some((pattern) => headed(row, pattern).length > 0));
  const bodyStart = header ? rows.indexOf(header) + 1 : Math.max(firstData, 0);
  for (const { line, cells } of rows.slice(0, header ? bodyStart - 1 : bodyStart))
    findings.note(line, `skipped as a title: ${quote(cells.join(" ").trim())}`);
  const body = rows.slice(bodyStart);
  const first = header ?? body[0];
  if (!first) return [];

  const columns = header ? byHeading(header, body) : byContent(body);
  if (columns.mac === undefined) throw new Error("no column holds MACs; head one with mac");
  const used = new Set(Object.values(columns));
  const unused = first.cells.flatMap((cell, column) =>
    cell && !used.has(column) ? [header ? quote(cell) : `column ${column + 1}`] : [],
  );
  if (unused.length > 0) findings.note(first.line, `columns that are not read: ${unused.join(", ")}`);

  return body.flatMap(({ line, cells }) => {
    const cell = (field: Field) => cells[columns[field] ?? -1] || undefined;
    if (cells.join() === header?.cells.join()) return [];
    if (header && cells.slice(header.cells.length).some(Boolean))
      return findings.error(line, "there are more cells than headings: put quotes around text with a separator") ?? [];
    if (!cell("address") && looksLikeAddress(cell("name") ?? ""))
      return findings.error(line, "an address stands where the name should: a cell is missing") ?? [];
    const mac = cell("mac");
    return { line, macs: mac ? [mac] : [], address: cell("address"), name: cell("name"), network: cell("network") };
  });
};

function readRows(text: string, delimiter: string, findings?: Findings): Row[] {
  let lastLine = 0;
  const records = parse(text, {
    delimiter,
    record_delimiter: "\n",
    to: findings ? undefined : SAMPLE_ROWS,
    info: true,
    ltrim: delimiter !== "\t",
    comment: "#",
    comment_no_infix: true,
    relax_column_count: true,
    relax_quotes: true,
    skip_records_with_error: true,
    on_record: (record, { lines }) => {
      lastLine = lines;
      return record;
    },
    on_skip: () => findings?.error(lastLine + 1, "a quote is not closed, so nothing from here on can be read"),
  }) as unknown as { record: string[]; info: Info }[];
  return records
    .map(({ record, info }) => ({
      line: info.lines - record.join("").split("\n").length + 1,
      cells: record.map((cell) => cell.trim()),
    }))
    .filter(({ cells }) => cells.some(Boolean));
}

/** The one that sets the most MACs and addresses apart. */
function delimiterOf(text: string): string {
  const scores = DELIMITERS.map((delimiter) => readRows(text, delimiter).filter(isData).length);
  return DELIMITERS[scores.indexOf(Math.max(...scores))] as string;
}

function byHeading(header: Row, body: Row[]): Columns {
  const columns: Columns = {};
  for (const [field, patterns] of Object.entries(HEADINGS)) {
    const found = patterns.map((pattern) => headed(header, pattern)).find(({ length }) => length > 0) ?? [];
    columns[field as Field] = single(found, `are headed as the ${field}`);
  }
  // An unknown heading must not turn static addresses into dynamic ones.
  columns.address ??= holding(body, looksLikeAddress, "addresses");
  return columns;
}

function byContent(body: Row[]): Columns {
  const mac = holding(body, isMac, "MACs");
  const address = holding(body, looksLikeAddress, "addresses");
  const isName = (column: number) =>
    column !== mac && column !== address && body.some(({ cells }) => /\D/.test(cells[column] ?? ""));
  const width = body.reduce((most, { cells }) => Math.max(most, cells.length), 0);
  return { mac, address, name: Array.from({ length: width }, (_, column) => column).find(isName) };
}

/** The column in which the most cells pass the test. */
function holding(body: Row[], test: (cell: string) => boolean, what: string): number | undefined {
  const counts = new Map<number, number>();
  for (const { cells } of body)
    for (const [column, cell] of cells.entries()) if (test(cell)) counts.set(column, (counts.get(column) ?? 0) + 1);
  const most = Math.max(...counts.values());
  return single(
    [...counts].filter(([, count]) => count > most / 2).map(([column]) => column),
    `hold ${what}`,
  );
}

function single(columns: number[], what: string): number | undefined {
  if (columns.length <= 1) return columns[0];
  const numbers = columns.map((column) => column + 1).join(" and ");
  throw new Error(`columns ${numbers} ${what}; head one column each with mac, ip and name`);
}
