import { createReadStream } from "node:fs";
import { messageOf } from "#kube/errors";
import { Failure } from "../../failure.js";

const MAX_MIB = 16;

/** A file or standard input as text, without a BOM and with LF line ends. */
export async function readText(file: string): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of (file === "-" ? process.stdin : createReadStream(file)) as AsyncIterable<Buffer>) {
      chunks.push(chunk);
      size += chunk.length;
      if (size > MAX_MIB << 20) break;
    }
  } catch (error) {
    throw new Error(`cannot read ${file}: ${messageOf(error)}`);
  }
  if (size > MAX_MIB << 20) throw new Failure(`the file is larger than ${MAX_MIB} MiB`, "Split it.");
  const text = new TextDecoder().decode(Buffer.concat(chunks));
  if (text.includes("\0"))
    throw new Failure("the file is not UTF-8 text", "Save it as UTF-8 text, not as UTF-16 or a workbook.");
  return text.replace(/\r+\n?/g, (ends) => (ends.endsWith("\n") ? "\n" : "\n".repeat(ends.length)));
}
