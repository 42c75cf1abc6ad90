/** A label on everything that an import made: `harvester`, or the file's format. */
export const IMPORTED_FROM = "berth.dev/imported-from";
/** An annotation, "true" on a pool that is paused only because it awaits the cut-over. */
export const STAGED = "berth.dev/staged";
