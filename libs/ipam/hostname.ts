/** A machine's name as a host name that every DHCP client accepts. Undefined if nothing of it is left. */
export function toHostname(name: string): string | undefined {
  if (/^[a-z0-9][-a-z0-9]{0,61}[a-z0-9]$/.test(name)) return name;
  const labels = name.split(".").map((label) =>
    label
      .replace(/[^A-Za-z0-9-]+/g, "-")
      .slice(0, 63)
      .replace(/^-+|-+$/g, ""),
  );
  return labels.filter(Boolean).join(".") || undefined;
}
