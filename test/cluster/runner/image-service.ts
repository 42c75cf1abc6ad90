import { once } from "node:events";
import { connect, createServer } from "node:net";
import { json } from "node:stream/consumers";

type Answer = { archives: string[] } | { error: string };

/** Builds when first asked, and once for all test files. A Unix socket reaches into their network namespaces. */
export async function serveImages(path: string, build: () => Promise<string[]>, signal: AbortSignal): Promise<void> {
  let answer: Promise<Answer> | undefined;
  const server = createServer((socket) => {
    // The file that asked may have ended meanwhile.
    socket.on("error", () => {});
    answer ??= build().then(
      (archives) => ({ archives }),
      (error) => ({ error: String(error) }),
    );
    void answer.then((given) => socket.end(JSON.stringify(given)));
  });
  await once(server.listen({ path, signal }), "listening");
}

export async function askForImages(path: string): Promise<string[]> {
  const answer = (await json(connect(path))) as Answer;
  if ("error" in answer) throw new Error(`could not build berth's images: ${answer.error}`);
  return answer.archives;
}
