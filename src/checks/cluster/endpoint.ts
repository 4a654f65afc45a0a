import { type Api, assertReady } from '../../kubernetes/api.ts';
import { type Finding, fine, foundIn } from '../finding.ts';

export function checkEndpoint({ api }: { api: Api }): Promise<Finding> {
  return assertReady(api).then(() => fine(`${api.server} is ready.`), foundIn);
}
