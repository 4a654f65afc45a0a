/** The start of an entry that the kubelet or the control plane logs. `source` is the file that logged it. */
export const klogHeader = /^[IWEF]\d{4} [^\]\n]*?(?:(?<source>[\w-]+)\.go:\d+)?\] /;
