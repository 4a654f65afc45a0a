import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { createTar } from 'nanotar';
import { DiagnosedError, diagnose } from '../../../src/diagnoses/diagnosis.ts';
import { blobPath } from '../../../src/workstation/adopt/compose.ts';
import { type CraneCall, NotFoundError } from '../../../src/workstation/adopt/crane.ts';
import { digestOf } from '../../../src/workstation/adopt/oci.ts';

const docker = 'application/vnd.docker';

export function tarOf(files: Record<string, string>): Buffer {
  return Buffer.from(createTar(Object.entries(files).map(([name, data]) => ({ name, data, attrs: { mtime: 0 } }))));
}

/** Every registry at once, behind the crane commands that adopt uses. test/package/adopt.ts runs the real ones. */
export class FakeRegistries {
  readonly tags = new Map<string, string>();
  /** By `repository@digest`, so that a repository serves only what was put into it. */
  readonly blobs = new Map<string, Buffer>();
  readonly writes: string[] = [];
  /** Runs before each call. It may throw, or change the registry. */
  beforeCall: (call: CraneCall) => void = () => {};

  /** Serves an image whose layers hold these files, and returns its digest. */
  put(name: string, layers: Record<string, string>[], config: object, { architecture = 'amd64', level = 6 } = {}) {
    const archives = layers.map(tarOf);
    const rootfs = { type: 'layers', diff_ids: archives.map(digestOf) };
    const configText = JSON.stringify({ os: 'linux', architecture, config, rootfs, history: layers.map(() => ({})) });
    const manifest = {
      mediaType: `${docker}.distribution.manifest.v2+json`,
      config: this.#store(name, configText, `${docker}.container.image.v1+json`),
      layers: archives.map((tar) =>
        this.#store(name, gzipSync(tar, { level }), `${docker}.image.rootfs.diff.tar.gzip`),
      ),
    };
    return this.#name(name, manifest);
  }

  /** Puts an index over the image that `name` has, with another platform first. */
  wrapInIndex(name: string, architecture = 'amd64'): string {
    const entry = (digest, architecture) => ({
      mediaType: '',
      digest,
      size: 1,
      platform: { os: 'linux', architecture },
    });
    return this.#name(name, { manifests: [entry(digestOf('arm'), 'arm64'), entry(this.tags.get(name), architecture)] });
  }

  manifestOf(name: string) {
    return JSON.parse(String(this.#get(name)));
  }

  configOf(name: string) {
    return JSON.parse(String(this.#get(`${repositoryOf(name)}@${this.manifestOf(name).config.digest}`)));
  }

  crane = async (call: CraneCall): Promise<Buffer> => {
    this.beforeCall(call);
    const [first, second] = call.operands;
    const [verb] = call.command;
    if (verb === 'manifest' || verb === 'blob') return this.#get(first);
    if (verb === 'pull') this.#pull(first, second);
    else if (verb === 'push') this.#push(first, second);
    else if (verb === 'tag') this.tags.set(`${repositoryOf(first)}:${second}`, digestOf(this.#get(first)));
    else throw new Error(`the fake has no crane ${verb}`);
    if (verb !== 'pull') this.writes.push(`${verb} ${second}`);
    return Buffer.alloc(0);
  };

  #pull(name: string, layout: string): void {
    mkdirSync(join(layout, 'blobs/sha256'), { recursive: true });
    for (const { digest } of this.manifestOf(name).layers) {
      writeFileSync(blobPath(layout, digest), this.#get(`${repositoryOf(name)}@${digest}`));
    }
  }

  #push(layout: string, name: string): void {
    const read = ({ digest }) => readFileSync(blobPath(layout, digest));
    const [entry] = JSON.parse(readFileSync(join(layout, 'index.json'), 'utf8')).manifests;
    const { config, layers } = JSON.parse(String(read(entry)));
    for (const blob of [entry, config, ...layers]) this.#store(name, read(blob), '');
    if (!name.endsWith(entry.digest)) throw new DiagnosedError(diagnose('adopt-registry-failed', 'DIGEST_INVALID'));
  }

  #get(name: string): Buffer {
    const blob = this.blobs.get(name.includes('@') ? name : `${repositoryOf(name)}@${this.tags.get(name)}`);
    if (blob) return blob;
    throw new NotFoundError(diagnose('adopt-registry-failed', `${name} is unknown`));
  }

  #name(name: string, manifest: object): string {
    const { digest } = this.#store(name, JSON.stringify(manifest), '');
    this.tags.set(name, digest);
    return digest;
  }

  #store(name: string, content: string | Buffer, mediaType: string) {
    const digest = digestOf(content);
    this.blobs.set(`${repositoryOf(name)}@${digest}`, Buffer.from(content));
    return { mediaType, digest, size: Buffer.byteLength(content) };
  }
}

function repositoryOf(name: string): string {
  return name.replace(/@.*|:[^:/]*$/, '');
}
