import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const prepare = ['control-plane-prepare', '/download-certs', '/certs', '/kubeconfig', '/control-plane'];
const start = ['preflight', ...prepare, '(check-etcd)', 'kubelet-start'];
const joining = (...etcd) => ['control-plane-join', ...etcd, '/mark-control-plane'];
const wait = 'wait-control-plane';
const from31 = [...start, '(etcd-join)', '(kubelet-wait-bootstrap)', ...joining('/etcd'), wait];

/**
 * The join phases of each minor, in order. One in brackets is hidden from `--help`, but can be skipped.
 * Up to 1.34, the visible ones are from the `--help` of 1.29.4, 1.30.3, 1.31.4, 1.32.3, 1.33.4 and 1.34.3.
 */
export const phasesByVersion = {
  1.29: [...start, ...joining('/etcd', '/update-status')],
  '1.30': [...start, ...joining('/etcd', '/update-status'), wait],
  1.31: from31,
  1.32: from31,
  1.33: from31,
  1.34: [...start, 'etcd-join', '(kubelet-wait-bootstrap)', ...joining('/etcd'), wait],
  // Not from a binary: read from kubeadm's source.
  1.35: [...start, 'etcd-join', 'kubelet-wait-bootstrap', ...joining('(/etcd)'), wait],
  1.36: [...start, 'etcd-join', 'kubelet-wait-bootstrap', ...joining(), wait],
};

export function fullNames(phases) {
  let parent = '';
  return phases.map((phase) => {
    const name = phase.replace(/[()]/g, '');
    if (name.startsWith('/')) return parent + name;
    parent = name;
    return name;
  });
}

function helpOf(phases) {
  const rows = phases
    .filter((phase) => !phase.startsWith('('))
    .map((phase) => `${phase.startsWith('/') ? '  ' : ''}${phase.padEnd(22)} Does a thing`);
  const title = 'The "join [api-server-endpoint]" command executes the following phases:';
  return ['Joins a cluster.', '', title, '```', ...rows, '```', '', 'Usage:', '  kubeadm join [flags]', ''].join('\n');
}

// Like kubeadm, it rejects an unknown name before it runs anything, and skips a skipped phase's children.
const script = `#!/bin/sh
cd "\${0%/*}"
[ "$2" = --help ] && exec cat help
echo "$3" >> calls
cp "$5" config
for name in $(echo "$3" | tr , ' '); do
  grep -qx -e "$name" phases || { echo "error: invalid phase name: $name" >&2; exit 1; }
done
while read -r phase; do
  case ",$3," in *",$phase,"* | *",\${phase%/*},"*) ;; *) echo "$phase" >> ran ;; esac
done < phases
`;

export function fakeKubeadm(folder, phases) {
  const files = { help: helpOf(phases), phases: `${fullNames(phases).join('\n')}\n`, ran: '', calls: '' };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  writeFileSync(join(folder, 'kubeadm'), script, { mode: 0o755 });
  const lines = (name) => readFileSync(join(folder, name), 'utf8').split('\n').filter(Boolean);
  // A parent does nothing but run its children.
  const isParent = (name) => lines('phases').some((phase) => phase.startsWith(`${name}/`));
  return { binary: join(folder, 'kubeadm'), lines, ran: () => lines('ran').filter((name) => !isParent(name)) };
}
