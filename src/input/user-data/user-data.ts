export const defaultApiPort = 6443;

export type UserFile = { path: string; content: Buffer; mode: number; owner: string };

type KubeadmConfig = {
  apiVersion: 'kubeadm.k8s.io/v1beta3' | 'kubeadm.k8s.io/v1beta4';
  /** Every document of the file, whole, with the hostname filled in. */
  documents: Record<string, unknown>[];
  advertiseAddress?: string;
  bindPort: number;
  /** Unset means kubeadm's default; empty means none. */
  taints?: { key: string; effect: string; value?: string }[];
  /** The reader refuses a phase that cannot be skipped. */
  skipPhases: string[];
};

export type InitConfig = KubeadmConfig & {
  /** host:port, from controlPlaneEndpoint. */
  endpoint?: string;
  kubernetesVersion?: string;
  serviceSubnet?: string;
  externalEtcd: boolean;
  /** The first of bootstrapTokens, if any is given. */
  token?: string;
};

export type JoinConfig = KubeadmConfig & {
  /** host:port, from token discovery or from the discovery file. */
  endpoint: string;
  /** What the kubelet bootstraps with. */
  token: string;
  /** Present with token discovery. */
  discovery?: { token: string; caCertHashes: string[] };
  /** PEM; present with file discovery. */
  discoveryCa?: string;
};

export type EtcdadmConfig = { repository: string; version: string; cipherSuites?: string; endpoints: string[] };

export type UserData = { files: UserFile[] } & (
  | { role: 'ControlPlaneInit'; config: InitConfig }
  | { role: 'ControlPlaneJoin' | 'WorkerJoin'; config: JoinConfig }
  | { role: 'EtcdadmInit' | 'EtcdadmJoin'; config: EtcdadmConfig }
);

export type RoleName = UserData['role'];
