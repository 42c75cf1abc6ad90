const UUID = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}";
const WHOLE_UUID = new RegExp(`^${UUID}$`, "i");
/** With dashes, or without them as in a machine ID. */
const ANY_UUID = new RegExp(`${UUID}|(?<![0-9a-f])[0-9a-f]{32}(?![0-9a-f])`, "gi");

/** What firmware ships when its maker did not fill the field in. */
const FACTORY_UUIDS = new Set([
  "03000200-0400-0500-0006-000700080009",
  "12345678-1234-5678-90ab-cddeefaabbcc",
  "12345678-1234-5678-1234-567812345678",
  "01234567-89ab-cdef-0123-456789abcdef",
  "4c4c4544-0000-2010-8020-80c04f202020",
]);

export const isUuid = (text: string): boolean => WHOLE_UUID.test(text);

export const uuidOf = (hex: string): string =>
  hex.toLowerCase().replace(/^(.{8})(.{4})(.{4})(.{4})(.{12})$/, "$1-$2-$3-$4-$5");

/** The same UUID with its first three fields in the other byte order. SMBIOS 2.6 made them little-endian. */
export const swapByteOrder = (uuid: string): string =>
  uuid.replace(/^(..)(..)(..)(..)-(..)(..)-(..)(..)/, "$4$3$2$1-$6$5-$8$7");

export const lowerCaseUuids = (text: string): string => text.replace(ANY_UUID, (uuid) => uuid.toLowerCase());

/** Each UUID in `text`, in lower case and with dashes. */
export const uuidsIn = (text: string): string[] =>
  (text.match(ANY_UUID) ?? []).map((found) => uuidOf(found.replaceAll("-", "")));

/** The first UUID in `text` that many machines share. */
export function placeholderUuidIn(text: string): string | undefined {
  return text.match(ANY_UUID)?.find((found) => {
    const hex = found.replaceAll("-", "").toLowerCase();
    const uuid = uuidOf(hex);
    return /^(..)\1+$/.test(hex) || FACTORY_UUIDS.has(uuid) || FACTORY_UUIDS.has(swapByteOrder(uuid));
  });
}
