import assert from 'node:assert/strict';
import type { Result } from '../machine/sandbox.ts';
import { CONTAINER } from '../stand-ins/render-host-container.ts';
import { apply, type Clauses, get } from './clause.ts';

const MISUSES: [string[], string][] = [
  [['--help'], 'Usage'],
  [['frob'], "Unknown argument 'frob'"],
  [['get', '-x'], "Unknown argument '-x'"],
  [['apply', '-x'], 'apiclient apply takes no parameters'],
  [['set'], 'Must specify key=value settings'],
  [['set', 'motd'], "Unknown argument 'motd'"],
  [['set', '--json', '{'], "Couldn't parse given JSON input"],
  [['set', '--json', '[]'], 'JSON input must be an object'],
  [['set', '--json', '{}', 'motd=a'], 'Cannot specify key=value pairs and --json'],
  [['exec'], "Missing required argument 'target'"],
  [['exec', CONTAINER], "Must specify a command for 'exec'"],
  [['exec', CONTAINER, '--', 'ls'], "Unknown argument '--'"],
  [['exec', CONTAINER, 'ls', '--help'], 'Usage'],
  [['exec', CONTAINER, 'ls', '-h'], 'Usage'],
  [['exec', CONTAINER, 'ls', '--log-level', 'loud'], "Invalid log level 'loud'"],
  [['exec', CONTAINER, 'ls', '-s'], 'Did not give argument to -s'],
];

const REFUSED_VALUES: object[] = [
  { 'api-server': 'a b' },
  { 'authentication-mode': 'none' },
  { 'bootstrap-token': 'short' },
  { 'cloud-provider': 'other' },
  { 'cluster-certificate': 'YQ' },
  { 'cluster-dns-ip': 'a.name' },
  { 'hostname-override': 'Upper' },
  { 'hostname-override': '-a' },
  { 'hostname-override': 'a'.repeat(64) },
  { 'max-pods': -1 },
  { 'node-taints': { key: ['NoSchedule'] } },
  { 'provider-id': 'a b' },
  { 'server-key': 'YQ==\n' },
  { 'standalone-mode': 'false' },
  { 'static-pods': { 'a.b': { enabled: false } } },
  { 'static-pods': { a_b: { enabled: false } } },
  { 'static-pods': { ['a'.repeat(77)]: { enabled: false } } },
];

function assertFails({ exitCode, stdout, stderr }: Result, text: RegExp): void {
  assert.match(stderr, text);
  assert.deepEqual([exitCode, stdout], [1, '']);
}

const PATCH_REFUSED = String.raw`'/settings\S*': Status 400 when PATCHing /settings\S*\?tx=apiclient-\w+-\w{16}: `;

export const commandClauses: Clauses = {
  async 'get answers by prefix, in JSON, with the defaults'(node) {
    assert.deepEqual(await get(node, 'settings.kubernetes.cloud-p', 'settings.motd'), {
      settings: { kubernetes: { 'cloud-provider': 'external' }, motd: 'Welcome to Bottlerocket!' },
    });
    assert.deepEqual(await get(node, 'settings.nothing', 'kubernetes'), {});
  },

  async 'set and apply store a value silently, from any of their forms'(node) {
    const forms: [string[], string, string][] = [
      [['set', 'motd=a=b c'], '', 'a=b c'],
      [['set', 'settings.motd="quoted"'], '', '"quoted"'],
      [['set', '-j', '{"motd":"12"}'], '', '12'],
      [['set', '--json', '{"settings":{"motd":"wrapped"}}'], '', 'wrapped'],
      [['apply'], '[settings]\nmotd = "toml"', 'toml'],
      [['apply', '-'], '{"settings":{"motd":"json"}}', 'json'],
    ];
    for (const [args, input, motd] of forms) {
      const { stdout, stderr } = await node.apiclient(args, { input });
      assert.deepEqual([stdout, stderr, await get(node, 'settings.motd')], ['', '', { settings: { motd } }]);
    }
  },

  async 'a misuse exits with 2, and shows the usage'(node) {
    for (const [args, start] of MISUSES) {
      const { exitCode, stdout, stderr } = await node.apiclient(args, { reject: false });
      assert.deepEqual([exitCode, stdout, stderr.slice(0, start.length)], [2, '', start], `${args}: ${stderr}`);
      assert.match(stderr, /^Usage: apiclient \[SUBCOMMAND\]/m);
    }
  },

  async 'a refused value fails the whole write, with status 400'(node) {
    const before = await get(node, 'settings');
    const refusal = RegExp(`^Failed to apply settings: Failed to PATCH settings from '-' to ${PATCH_REFUSED}Json des`);
    for (const kubernetes of REFUSED_VALUES) {
      const result = await apply(node, { motd: 'lost', kubernetes }, false);
      assert.equal(result.exitCode, 1, JSON.stringify(kubernetes));
      assertFails(result, refusal);
    }
    assertFails(await apply(node, { kubernetes: { nope: 1 } }, false), /unknown field `nope`/);
    const mismatch = RegExp(`^Failed to change settings: Failed PATCH request to ${PATCH_REFUSED}Unable to match your`);
    for (const pair of ['motd=12', 'motd=true', 'kubernetes.nope=1', 'kubernetes.standalone-mode=maybe']) {
      assertFails(await node.apiclient(['set', pair], { reject: false }), mismatch);
    }
    assert.deepEqual(await get(node, 'settings'), before);
  },

  async 'input that changes nothing, or is no settings, fails'(node) {
    const applying = (input: string) => node.apiclient(['apply'], { input, reject: false });
    const empty = /Status 422 when POSTing \/tx\/commit_and_apply\S+ Tried to commit with no pending changes$/;
    assertFails(await applying('{"settings":{"kubernetes":{}}}'), empty);
    assertFails(await node.apiclient(['set', '--json', '{}'], { reject: false }), empty);
    assertFails(await applying('nonsense {'), /^Failed to apply settings: Input '-' is not valid TOML or JSON\./);
    assertFails(await applying('{"motd":"a"}'), /did not contain a 'settings' key at top level$/);
  },

  async 'a socket where nothing listens is a failure to send'(node) {
    const result = await node.apiclient(['get', 'settings', '--socket-path', '/run/none'], { reject: false });
    assertFails(result, /Failed to send request: error trying to connect/);
  },

  async 'exec passes input, bytes and the exit code, and merges standard error into the output'(node) {
    const exec = (args: string[], input?: Buffer) =>
      node.apiclient(['exec', CONTAINER, ...args], { input, reject: false });
    const merged = await exec(['bash', '-c', 'echo out; echo err >&2; exit 7']);
    assert.deepEqual([merged.exitCode, merged.stdout.split('\n').sort(), merged.stderr], [7, ['err', 'out'], '']);
    const bytes = Buffer.from(Array.from({ length: 300_000 }, (_, index) => index % 256));
    assert.ok((await exec(['cat'], bytes)).bytes.equals(bytes), 'the bytes came back changed');
    assert.equal((await node.apiclient(['exec', 'absent', 'ls'], { reject: false })).exitCode, 1);
  },

  async 'exec loses the options that apiclient takes for itself'(node) {
    const words = ['-t', '-v', 'a', '--verbose', '--log-level', 'error', '--log-level=warn', '--json'];
    const { stdout } = await node.apiclient(['exec', CONTAINER, 'bash', '-c', 'echo "$*"', 'name', ...words]);
    assert.equal(stdout, '-t a --log-level=warn --json');
  },

  async 'a container has apiclient, and can reach the socket through the host too'(node) {
    for (const flags of ['', '--socket-path /.bottlerocket/rootfs/run/api.sock']) {
      const { stdout } = await node.apiclient([
        'exec',
        CONTAINER,
        'bash',
        '-c',
        `apiclient ${flags} get settings.motd`,
      ]);
      assert.deepEqual(JSON.parse(stdout), await get(node, 'settings.motd'));
    }
  },
};
