import { makeSupportBundle } from '../../doctor/support-bundle.ts';
import { openMachine, realSystem } from '../../node/machine.ts';
import { silentLog } from '../../system/log.ts';
import { exitCodes, print } from '../output.ts';

export async function supportBundle({ output }: { output?: string }): Promise<number> {
  // `apiclient exec` merges standard error into the archive, so not even a warning of Node's may be printed.
  process.removeAllListeners('warning');
  const scope = { signal: AbortSignal.timeout(15_000), log: silentLog };
  const { readers, writers } = openMachine(realSystem(), scope.signal);
  const archive = await makeSupportBundle({ ...readers, ...scope });
  if (output) {
    writers.disk.write(output, archive);
    print(`Wrote ${output}.`);
  } else process.stdout.write(archive);
  return exitCodes.fine;
}
