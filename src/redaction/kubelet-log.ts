import { klogHeader } from './klog-header.ts';
import { ownPodNames } from './own-pods.ts';
import { redactQuoted, withoutGoDumps } from './quoted.ts';
import { redacted } from './secrets.ts';

/** The kubelet's source files whose entries are about the node, unless they name a pod or a container. */
const nodeSource = new RegExp(
  `^(?:${[
    'run|server|options|flags|feature_gate|kubelet|kubelet_node_status|kubelet_network\\w*|setters|watchdog_linux',
    'bootstrap|certificate_\\w+|csr|transport|dynamic_\\w+|controller|nodelease|reflector|apiserver|csi_plugin',
    'config|file|file_linux|kuberuntime_manager|container_manager_linux|(?:cpu|memory|topology)_manager|policy_\\w+',
    'eviction_manager|image_gc_manager|cri_stats_provider|nodeshutdown_manager\\w*',
  ].join('|')})$`,
);
/** The calls to containerd that are about no one pod. */
const runtimeCall =
  /\] "(?:Version|Status|RuntimeConfig|ImageFsInfo|List\w+)(?: with filter)? from \w+ service failed"/;
/** What systemd, the unit's other commands and a dying kubelet print. */
const plainNodeLine =
  /^(?:(?:Start|Stopp)(?:ing|ed) [Kk]ubelet|Failed to start |kubelet\.service: |Flag --|[Ee]rror: |panic: |fatal error: |ctr: |time="[^"]+" level=)/;

const harmlessKey = new RegExp(
  `^(?:${[
    'err|error|reason|logger|node|pods?|podUID|containerName|image|path|address|port|endpoint|name|type|reflector',
    'version|apiVersion|kubeletVersion|containerRuntime|CIDR|\\w+PodCIDR|interval|policy|resourceName|probeType|probe',
    'status|source|exitCode|gracePeriod|containerID|mountpoint|usage|\\w+Threshold',
  ].join('|')})$`,
);

const quoted = String.raw`"(?:[^"\\]|\\.)*"`;
const message = new RegExp(`^${quoted}`);
/** klog puts a value of several lines between `<` and ` >`, and indents each of its lines. */
const keyAndValue = new RegExp(String.raw` (?<key>[\w.-]+)=(?<value><(?:\n\t.*)*\n >|(?:${quoted}|[^\s"])*)`, 'gy');

/** A static pod's UID is a hash. The API server gives every other pod a UUID. */
const hashUid = /\b[0-9a-f]{32}\b/;
const controlPlanePod = new RegExp(`^kube-system/(?:${ownPodNames.source})-`);
/** The error of a hook or a probe holds what the pod printed or answered. */
const hookOrProbe = /^"[^"]*\b(?:[Hh]ook|[Pp]robe)\b|(?:PostStart|PreStop)Hook/;

/**
 * The entries of the kubelet's journal that concern the node or its static pods, with only the values that are known
 * to be harmless. The kubelet logs workloads' commands, variables and probe output, none of which is ours to show.
 */
export function publicKubeletJournal(journal: string): string {
  return nodeEntries(journal).map(redactQuoted).join('\n');
}

/** The same entries before their redaction, which can hide the words by which a cause is known. Never show these. */
export function nodeEntries(journal: string): string[] {
  const entries = entriesOf(journal).map(withoutUnknownValues);
  const staticPods = new Set(entries.filter(hasOnlyHashUids).flatMap(podsOf));
  const isAboutStaticPods = (entry: string): boolean => {
    if (uidsOf(entry).length > 0) return hasOnlyHashUids(entry);
    const pods = podsOf(entry);
    // A workload may be named like the control plane, as etcd-backup is. Its secrets are in entries about containers.
    const mayGoByName = !/ container(?:Name|ID)=|&Container\{/.test(entry);
    return pods.length > 0 && pods.every((pod) => staticPods.has(pod) || (mayGoByName && controlPlanePod.test(pod)));
  };
  const aboutStaticPods = entries.filter(isAboutStaticPods).join('\n');
  const isShown = (entry: string): boolean => {
    if (!klogHeader.test(entry)) return plainNodeLine.test(entry);
    if (podsOf(entry).length + uidsOf(entry).length > 0) return isAboutStaticPods(entry);
    const image = / image="([^"]+)"/.exec(entry)?.[1];
    return image ? aboutStaticPods.includes(image) : isAboutNode(entry);
  };
  return entries.filter(isShown);
}

/** An entry goes on over indented lines. Before 1.31, the lines of a script in a container's spec are not indented. */
function entriesOf(journal: string): string[] {
  const entries: string[] = [];
  let isInsideSpec = false;
  for (const line of journal.split('\n')) {
    const hasHeader = klogHeader.test(line);
    if (hasHeader) isInsideSpec = false;
    const isContinuation = isInsideSpec || /^\s/.test(line);
    entries.push(isContinuation ? `${entries.pop() ?? ''}\n${line}` : line);
    if (line.includes('&Container{')) isInsideSpec = true;
    if (!line.includes('} start failed in pod ')) continue;
    // The journal was cut in the middle of a spec, so all that came before belongs to it.
    if (!isInsideSpec && !entries.some((entry) => klogHeader.test(entry))) entries.length = 0;
    isInsideSpec = false;
  }
  return entries;
}

function withoutUnknownValues(entry: string): string {
  const header = klogHeader.exec(entry)?.[0] ?? '';
  const body = entry.slice(header.length);
  const title = header && message.exec(body)?.[0];
  if (!title) return header + withoutGoDumps(body);
  const rest = body.slice(title.length);
  const pairs = [...rest.matchAll(keyAndValue)];
  const shown = pairs.map(({ groups: { key = '', value = '' } = {} }) => {
    const isHarmless = harmlessKey.test(key) && !(hookOrProbe.test(body) && /^(?:err|error|path)$/.test(key));
    return ` ${key}=${isHarmless ? withoutGoDumps(value) : `"${redacted}"`}`;
  });
  const isWhole = pairs.map(([pair]) => pair).join('') === rest;
  return header + title + shown.join('') + (isWhole ? '' : ` ${redacted}`);
}

function isAboutNode(entry: string): boolean {
  // The kubelet watches each Secret and ConfigMap of a workload under the name `object-NAMESPACE/NAME`.
  if (/ (?:containerID|containerName|podSandboxID)=|object-\\?"|&Container\{/.test(entry)) return false;
  const source = klogHeader.exec(entry)?.groups?.source ?? '';
  return entry.startsWith('F') || nodeSource.test(source) || runtimeCall.test(entry);
}

/** As `NAMESPACE/NAME`. */
function podsOf(entry: string): string[] {
  const listed = / pods?=(\S+)/.exec(entry)?.[1]?.match(/[\w.-]+\/[\w.-]+/g) ?? [];
  const inProse = [...entry.matchAll(/(?<![\w.-])([a-z\d.-]+)_([a-z\d-]+)\([0-9a-f-]{32,36}\)/g)];
  return [...listed, ...inProse.map(([, name, namespace]) => `${namespace}/${name}`)];
}

function uidsOf(entry: string): string[] {
  return entry.match(/(?<=podUID="?|UID: \\?"|_[a-z\d-]{1,63}\(|\/pods\/)[0-9a-f-]{32,36}/g) ?? [];
}

function hasOnlyHashUids(entry: string): boolean {
  const uids = uidsOf(entry);
  return uids.length > 0 && uids.every((uid) => hashUid.test(uid));
}
