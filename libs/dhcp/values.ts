// The values of the options that a pool's own fields set.
import { toAddress } from "#ipam/address";

export function integerBytes(value: number, size: 1 | 2 | 4): Buffer {
  const bytes = Buffer.alloc(size);
  bytes.writeUIntBE(value, 0, size);
  return bytes;
}

export function addressBytes(...addresses: string[]): Buffer {
  return Buffer.concat(addresses.map((address) => integerBytes(toAddress(address), 4)));
}

export const withoutRootDot = (name: string): string => name.replace(/\.$/, "");

const POINTER = 0xc000;

/** RFC 3397: DNS labels, where an ending that came before is a pointer to it. */
export function searchListBytes(names: string[]): Buffer {
  const bytes: number[] = [];
  const endings = new Map<string, number>();
  const append = ([label, ...rest]: string[]): void => {
    if (label === undefined) return void bytes.push(0);
    const ending = [label, ...rest].join(".");
    const earlier = endings.get(ending);
    if (earlier !== undefined) return void bytes.push(...integerBytes(POINTER | earlier, 2));
    endings.set(ending, bytes.length);
    bytes.push(label.length, ...Buffer.from(label));
    append(rest);
  };
  for (const name of names) append(withoutRootDot(name).split("."));
  return Buffer.from(bytes);
}

/** RFC 3442. A client that reads these ignores option 3, so the default route must be among them. */
export function routeBytes(routes: { to: string; via: string }[], router: string | undefined): Buffer {
  const needsDefault = router && routes.length > 0 && !routes.some(({ to }) => to.endsWith("/0"));
  const all = needsDefault ? [...routes, { to: "0.0.0.0/0", via: router }] : routes;
  return Buffer.concat(
    all.flatMap(({ to, via }) => {
      const [network = "", prefix] = to.split("/");
      const significant = addressBytes(network).subarray(0, Math.ceil(Number(prefix) / 8));
      return [integerBytes(Number(prefix), 1), significant, addressBytes(via)];
    }),
  );
}
