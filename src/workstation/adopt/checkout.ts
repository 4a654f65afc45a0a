import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import packageJson from '../../../package.json' with { type: 'json' };
import { DiagnosedError, diagnose } from '../../diagnoses/diagnosis.ts';
import { checkoutLayerFolder, layerFileName } from './contents.ts';

const script = 'scripts/layer.ts';

/** Does what `make layer` does, if this program runs from a checkout. Returns the layer's path. */
export async function buildLayerInCheckout(
  report: (line: string) => void,
  root = packageRoot(import.meta.dirname),
): Promise<string> {
  if (!existsSync(join(root, script))) {
    throw new DiagnosedError(
      diagnose('adopt-layer-missing', 'No --layer was given, and this copy of bootstrapctl is not in a checkout.'),
    );
  }
  report('Building the layer from this checkout.');
  const options = { cwd: root, stdin: 'ignore', reject: false } as const;
  const result = await execa(process.execPath, ['--import', 'tsx', script], options);
  if (result.failed) {
    const reason = /^error.*/im.exec(result.stderr)?.[0] ?? result.shortMessage;
    throw new DiagnosedError(diagnose('adopt-layer-missing', `Building it failed: ${reason}`), { cause: result });
  }
  return join(root, checkoutLayerFolder, layerFileName(packageJson.version));
}

/** The bundle in dist/ and the sources lie at different depths. */
function packageRoot(folder: string): string {
  const isRoot = existsSync(join(folder, 'package.json')) || dirname(folder) === folder;
  return isRoot ? folder : packageRoot(dirname(folder));
}
