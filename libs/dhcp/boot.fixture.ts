export const BOOT = {
  nextServer: "10.20.0.3",
  bios: "undionly.kpxe",
  uefiX64: "x64/ipxe.efi",
  uefiArm64: "arm64/ipxe.efi",
  httpX64: "http://10.20.0.3/x64/ipxe.efi",
  httpArm64: "http://10.20.0.3/arm64/ipxe.efi",
  ipxe: "http://10.20.0.3/boot.ipxe",
};

/** The options by which firmware says what it is. */
export const firmware = (type, kind = "PXEClient") => ({
  60: Buffer.from(`${kind}:Arch:${String(type).padStart(5, "0")}:UNDI:003016`),
  93: Buffer.of(0, type),
});

export const IPXE = { 77: Buffer.from("iPXE") };
