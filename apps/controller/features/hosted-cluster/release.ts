import type { HostedCluster } from "#api/hosted-kinds";
import type { ConfigMap } from "#kube/kinds";

type Spec = Pick<HostedCluster["spec"], "release" | "registryOverrides">;

export const releaseMapName = ({ release }: Spec): string | undefined => release && `release-${release}`;

function mirrored(image: string, overrides: Spec["registryOverrides"] = []): string {
  const trimmed = (path: string) => path.trim().replace(/\/$/, "");
  const [best] = overrides
    .map(({ source, mirror }) => ({ source: trimmed(source), mirror: trimmed(mirror) }))
    // After a bare registry, a colon begins a port. After a path, it begins a tag.
    .filter(
      ({ source }) =>
        image.startsWith(source) && (source.includes("/") ? /^([/:@]|$)/ : /^\//).test(image.slice(source.length)),
    )
    .sort((a, b) => b.source.length - a.source.length);
  return best ? best.mirror + image.slice(best.source.length) : image;
}

export function imageOf(spec: Spec, images: ConfigMap | undefined, component: string): string {
  const name = releaseMapName(spec);
  if (!name) throw new Error(`the image ${component} needs spec.release`);
  if (!images) throw new Error(`the ConfigMap ${name} does not exist`);
  const image = Object.hasOwn(images.data ?? {}, component) && images.data?.[component]?.trim();
  if (!image) throw new Error(`the ConfigMap ${name} has no key ${component}`);
  return mirrored(image, spec.registryOverrides);
}
