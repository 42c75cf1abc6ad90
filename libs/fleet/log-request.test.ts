import fc from "fast-check";
import { expect, test } from "vitest";
import { formatLogRequest, parseLogRequest } from "./log-request.js";

test("a name arrives as it was given, or the request is refused", () => {
  const name = fc.oneof(
    fc.string({ minLength: 1 }),
    fc.constantFrom("web-1.a", "..", ".", "a/b", "a?b", "a%2fb", "a\n"),
  );
  const arrives = (namespace, pod, container) => {
    const request = { namespace, pod, container, query: { follow: true, tailLines: 0 } };
    const parsed = parseLogRequest(formatLogRequest(request));
    if (parsed) expect(parsed).toEqual(request);
    return parsed !== undefined;
  };
  expect(arrives("a", "web-1.a", "c")).toBe(true);
  fc.assert(
    fc.property(name, (pod) => !arrives("a", pod, "c") || encodeURIComponent(pod) === pod),
    { seed: 1 },
  );
  expect([arrives("..", "a", "c"), arrives("a", "..", "c"), arrives("a", "b", "c&d")]).toEqual([false, false, false]);
});
