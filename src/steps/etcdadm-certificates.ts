import { etcdadmPkiPath } from '../bottlerocket/paths.ts';
import { makeCertificates } from '../etcd/installers/etcdadm.ts';
import { requireAddress } from '../node/profile.ts';
import type { Step } from '../node/step.ts';
import { ensure, keyPair } from './artifacts.ts';

export const etcdadmCertificates: Step = {
  name: 'certificates',
  look(context) {
    const address = requireAddress(context.profile);
    const serving = ['server', 'peer'];
    const others = ['ca', 'etcdctl-etcd-client', 'apiserver-etcd-client'];
    const pairs = [
      ...serving.map((name) => keyPair(context, etcdadmPkiPath(name), [address])),
      ...others.map((name) => keyPair(context, etcdadmPkiPath(name))),
    ];
    return ensure(context, pairs, "etcdadm's certificates", (writers) => makeCertificates(context, writers));
  },
};
