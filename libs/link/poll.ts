import koffi from "koffi";
import { close } from "./libc.js";

const READABLE = { readable: true };

/** koffi stops a handle that is garbage collected. */
const handles = new Set<unknown>();

/**
 * Calls `read` from the event loop whenever the socket has data or an error, which `read` must take from it.
 * The function returned stops that and closes the socket.
 */
export function whenReadable(fd: number, read: () => void, onError: (error: unknown) => void): () => void {
  // The first argument is libuv's status, whatever koffi's typings say.
  const wake = (status: unknown): void => {
    try {
      read();
    } catch (error) {
      report(onError, error);
    }
    // An error on the socket, such as a link going down, makes libuv stop the handle.
    if (status !== 0 && handles.has(handle)) handle.start(READABLE, wake);
  };
  const handle = koffi.node.poll(fd, READABLE, wake);
  handles.add(handle);
  return () => {
    if (!handles.delete(handle)) return;
    handle.close();
    close(fd);
  };
}

/** Nothing may be thrown into koffi, which would swallow it and spin. */
export function report(onError: (error: unknown) => void, error: unknown): void {
  try {
    onError(error);
  } catch (failure) {
    setImmediate(() => {
      throw failure;
    });
  }
}
