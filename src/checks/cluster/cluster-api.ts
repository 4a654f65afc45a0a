import { diagnose } from '../../diagnoses/diagnosis.ts';
import { someOf } from '../../system/units.ts';
import { type Finding, type Findings, fine, found, skipped, warning } from '../finding.ts';

// What EKS Anywhere and Cluster API need of their own objects, in the management cluster, before they replace a machine.

type Condition = { type: string; status: string; reason: string; message: string };

/** The fields that matter here, in both v1beta1 and v1beta2. Each kind has some of them. */
export type ManagedObject = {
  metadata: {
    name: string;
    namespace: string;
    generation?: number;
    deletionTimestamp?: string;
    annotations: Record<string, string>;
  };
  spec: { paused?: boolean; clusterName?: string };
  status: {
    conditions: Condition[];
    observedGeneration?: number;
    phase?: string;
    ready?: boolean;
    replicas?: number;
    readyReplicas?: number;
    availableReplicas?: number;
    failureMessage?: string;
  };
};

export type ManagedMachine = ManagedObject & {
  role: 'control-plane' | 'worker' | 'etcd';
  /** The name of its Node, and whether that exists. */
  node?: { name: string; exists: boolean };
};

/** One cluster's objects. */
export type ManagedObjects = {
  eksaCluster?: ManagedObject;
  cluster: ManagedObject;
  controlPlane?: ManagedObject;
  etcdCluster?: ManagedObject;
  deployments: ManagedObject[];
  machineSets: ManagedObject[];
  machines: ManagedMachine[];
  /** The infrastructure provider's objects, if it is one that we know. */
  infrastructure: { kind: string; objects: ManagedObject[] }[];
};

const pauseAnnotation = 'cluster.x-k8s.io/paused';
const eksaPauseAnnotation = 'anywhere.eks.amazonaws.com/paused';

export function checkPauses(objects: ManagedObjects): Findings {
  const { eksaCluster, controlPlane, etcdCluster } = objects;
  const isEksaPaused = eksaCluster?.metadata.annotations[eksaPauseAnnotation] === 'true';
  // EKS Anywhere pauses the control plane while it replaces external etcd, and lifts that pause itself.
  const ofControlPlane = eksaCluster && etcdCluster ? warning : found;
  const findings = [
    ...(isEksaPaused
      ? [found(paused("EKS Anywhere's Cluster", [eksaCluster], `the annotation ${eksaPauseAnnotation}`))]
      : []),
    ...pausesOf("Cluster API's Cluster", [objects.cluster]).map(found),
    ...pausesOf('KubeadmControlPlane', [controlPlane]).map(ofControlPlane),
    ...pausesOf('EtcdadmCluster', [etcdCluster]).map(found),
    ...pausesOf('MachineDeployment', objects.deployments).map(found),
    ...pausesOf('MachineSet', objects.machineSets).map(found),
    ...pausesOf('Machine', objects.machines).map(found),
    ...objects.infrastructure.flatMap(({ kind, objects }) => pausesOf(kind, objects)).map(found),
  ];
  return findings.length > 0 ? findings : fine('Neither the cluster, its node groups nor a Machine is paused.');
}

function pausesOf(kind: string, given: (ManagedObject | undefined)[]) {
  const objects = given.filter((object) => object !== undefined);
  const byField = objects.filter(({ spec }) => spec.paused);
  const byAnnotation = objects.filter(({ metadata }) => pauseAnnotation in metadata.annotations);
  return [
    ...(byField.length > 0 ? [paused(kind, byField, 'spec.paused')] : []),
    ...(byAnnotation.length > 0 ? [paused(kind, byAnnotation, `the annotation ${pauseAnnotation}`)] : []),
  ];
}

function paused(kind: string, objects: ManagedObject[], means: string) {
  return diagnose('cluster-paused', `${kind} ${namesOf(objects)} is paused by ${means}.`);
}

function namesOf(objects: ManagedObject[]): string {
  return someOf(objects.map(({ metadata }) => `${metadata.namespace}/${metadata.name}`));
}

/** Cluster API adds or deletes no control plane while one of these is not true of each of them. */
const healthConditions = [
  'APIServerPodHealthy',
  'ControllerManagerPodHealthy',
  'SchedulerPodHealthy',
  'EtcdPodHealthy',
  'EtcdMemberHealthy',
];

export function checkMachines({ machines }: ManagedObjects): Findings {
  const troubles = machines.map(troubleOf);
  const distinct = new Set(troubles.filter((trouble) => trouble !== undefined));
  const problems = [...distinct].map((trouble) => {
    const ailing = machines.filter((_, index) => troubles[index] === trouble);
    const subject = ailing.length > 1 ? 'Each of the Machines' : 'Machine';
    return found(diagnose('machine-not-ready', `${subject} ${namesOf(ailing)} ${trouble}`));
  });
  const findings = [...problems, ...judgeHooks(machines)];
  return findings.length > 0 ? findings : fine(`Cluster API finds nothing wrong with its ${machines.length} Machines.`);
}

/** Continues a sentence that begins with the Machine. */
function troubleOf({ metadata, status, role, node }: ManagedMachine): string | undefined {
  if (metadata.deletionTimestamp) {
    const wait = status.conditions.find(({ type }) => type === 'Deleting' || type === 'DrainingSucceeded');
    return `is being deleted. ${wait?.message ?? ''}`.trim();
  }
  if (status.phase === 'Failed' || status.failureMessage) return `has failed. ${status.failureMessage ?? ''}`.trim();
  if (role === 'etcd') return status.phase === 'Running' ? undefined : `is ${status.phase}, and not yet Running.`;
  if (!node) return 'has no Node yet.';
  if (!node.exists) return 'has lost its Node.';
  const unmet = status.conditions.find(({ type, status }) => healthConditions.includes(type) && status !== 'True');
  return unmet && `has the condition ${describe(unmet)}`;
}

function describe({ type, status, reason, message }: Condition): string {
  return `${type}=${status}: ${message || reason}`;
}

const deletionHook = /^pre-(?:drain|terminate)\.delete\.hook\.machine\.cluster\.x-k8s\.io(?!\/kcp-cleanup$)/;

/** Whether the owner of a hook is at work cannot be seen, so a hook only warns. */
function judgeHooks(machines: ManagedMachine[]): Finding[] {
  const hooks = machines.flatMap(({ metadata }) =>
    Object.keys(metadata.annotations).filter((key) => deletionHook.test(key)),
  );
  return [...new Set(hooks)].map((hook) => {
    const held = machines.filter(({ metadata }) => hook in metadata.annotations);
    return warning(diagnose('deletion-hook', `Machine ${namesOf(held)} has the annotation ${hook}.`));
  });
}

export function checkNodeGroups(objects: ManagedObjects): Findings {
  const { eksaCluster, cluster, controlPlane, etcdCluster, deployments } = objects;
  const judge = (
    kind: string,
    object: ManagedObject | undefined,
    trouble: (object: ManagedObject) => Trouble,
  ): Finding[] => {
    const text = object && (unsettled(object) || trouble(object));
    return text ? [found(diagnose('node-group-not-ready', `${kind} ${namesOf([object])} ${text}`))] : [];
  };
  const failure = eksaCluster?.status.failureMessage;
  const findings = [
    ...judge("Cluster API's Cluster", cluster, () => undefined),
    ...judge('KubeadmControlPlane', controlPlane, controlPlaneTrouble),
    ...judge('EtcdadmCluster', etcdCluster, etcdTrouble),
    ...deployments.flatMap((deployment) => judge('MachineDeployment', deployment, deploymentTrouble)),
    // The upgrade's new spec may be what cures it.
    ...(failure ? [warning(diagnose('node-group-not-ready', `EKS Anywhere's Cluster has failed: ${failure}`))] : []),
  ];
  return findings.length > 0 ? findings : fine('Each node group has all its machines ready.');
}

type Trouble = string | false | undefined;

function unsettled({
  metadata: { generation, deletionTimestamp },
  status: { observedGeneration },
}: ManagedObject): Trouble {
  if (deletionTimestamp) return 'is being deleted.';
  const isBehind = generation !== undefined && observedGeneration !== undefined && observedGeneration < generation;
  return isBehind && `has generation ${generation}, and its controller has seen only ${observedGeneration}.`;
}

function unready({ status: { replicas = 0, readyReplicas = 0, availableReplicas } }: ManagedObject): Trouble {
  const ready = Math.min(readyReplicas, availableReplicas ?? readyReplicas);
  return ready !== replicas && `has ${ready} of its ${replicas} machines ready.`;
}

function controlPlaneTrouble(controlPlane: ManagedObject): Trouble {
  const certificates = controlPlane.status.conditions.find(({ type }) => type === 'CertificatesAvailable');
  if (certificates && certificates.status !== 'True') return `has the condition ${describe(certificates)}`;
  return unready(controlPlane);
}

/** Its `ready` is true even of members that answer with an error, so only a false one counts. */
function etcdTrouble({ metadata, status }: ManagedObject): Trouble {
  if ('etcdcluster.cluster.x-k8s.io/upgrading' in metadata.annotations) return 'is replacing its machines.';
  return status.ready === false && 'is not ready.';
}

function deploymentTrouble(deployment: ManagedObject): Trouble {
  const { phase = 'Running' } = deployment.status;
  return phase === 'Running' ? unready(deployment) : `is ${phase}, and not Running.`;
}

/** `controllers` are the Deployments of EKS Anywhere's controller and of Cluster API's providers. */
export function checkControllers(controllers: ManagedObject[]): Finding {
  if (controllers.length === 0) return skipped('The management cluster runs no controller as a Deployment.');
  const down = controllers.filter(({ status }) => !status.availableReplicas);
  if (down.length === 0) return fine(`All ${controllers.length} in the management cluster are available.`);
  return found(diagnose('controller-down', `In the management cluster, no pod is available of ${namesOf(down)}.`));
}
