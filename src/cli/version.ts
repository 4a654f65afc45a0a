import packageJson from '../../package.json' with { type: 'json' };
import { Kubeadm } from '../kubeadm/kubeadm.ts';
import { runCommand } from '../system/command.ts';
import { FileWriter } from '../system/files.ts';
import { silentLog } from '../system/log.ts';
import { exitCodes, print } from './output.ts';

export async function version(): Promise<number> {
  const kubeadm = await new Kubeadm(runCommand, new FileWriter())
    .version({ signal: AbortSignal.timeout(5000), log: silentLog })
    .catch(() => 'not found');
  print([`bootstrapctl ${packageJson.version}`, `node ${process.version}`, `kubeadm ${kubeadm}`]);
  return exitCodes.fine;
}
