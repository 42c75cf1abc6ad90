const MAX_QUOTE = 200;
/** For a whole problem, which may hold several quotes. */
export const MAX_PROBLEM = 600;

/** A text that is or may quote the guest's, as one short line fit for the management cluster and a terminal. */
export const printable = (text: string, most = MAX_QUOTE): string =>
  text
    .slice(0, most)
    .replace(/[\p{C}\s]+/gu, " ")
    .trim();
