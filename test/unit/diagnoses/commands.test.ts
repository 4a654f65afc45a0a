import { execaSync } from 'execa';
import { expect, test } from 'vitest';
import { catalogue } from '../../../src/diagnoses/catalogue.ts';
import { shellWord } from '../../../src/diagnoses/commands.ts';
import { diagnose } from '../../../src/diagnoses/diagnosis.ts';
import { tokenExpired } from '../../../src/diagnoses/new-token.ts';
import { bindingNames, grantCommand } from '../../../src/kubernetes/bindings.ts';
import { redact } from '../../../src/system/redact.ts';

const expired = tokenExpired('abcdef.0123456789abcdef');
const commands = [
  ...Object.values(catalogue).flatMap(({ run }) => run ?? []),
  ...bindingNames.map((name) => grantCommand(name)),
  expired,
  expired.first,
].map(({ command }) => command);

test('every command is one line that a shell can parse, and that survives redaction', () => {
  expect(commands.filter((command) => command.includes('\n') || redact(command) !== command)).toEqual([]);
  expect(execaSync('sh', ['-n'], { input: commands.join('\n') }).exitCode).toBe(0);
});

test("a cure's prose holds no command without saying where it runs", () => {
  const placeless = Object.entries(catalogue).filter(
    ([, { cure }]) => cure.includes('`') && !/on a workstation|in the admin container/i.test(cure),
  );
  expect(placeless.map(([id]) => id)).toEqual([]);
});

test('no two diagnoses share a cure', () => {
  const cures = Object.values(catalogue).map(({ cure }) => cure);
  expect(cures.filter((cure, index) => cures.indexOf(cure) < index)).toEqual([]);
});

test("another cure does not borrow the catalogue's command", () => {
  expect(diagnose('clock-skew', 'seen')).toMatchObject({ runsOn: 'admin-container' });
  expect(diagnose('clock-skew', 'seen', { cure: 'Other.' })).toEqual({
    id: 'clock-skew',
    seen: 'seen',
    cure: 'Other.',
  });
});

test('the new token reaches kubectl on standard input, and is in none of its arguments', () => {
  const script = `kubectl() { echo "$*"; cat; }\n${expired.first.command}`;
  const [args, ...lines] = execaSync('sh', ['-c', script]).stdout.split('\n');
  const [, id, key] = /^([a-z0-9]{6})\.([a-z0-9]{16})$/.exec(lines.at(-1));
  expect(lines).toEqual(expect.arrayContaining([`token-id=${id}`, `token-secret=${key}`]));
  expect([args.includes(`bootstrap-token-${id}`), args.includes(key)]).toEqual([true, false]);
});

test('any text stays one word', () => {
  const text = `a b'; $(touch x) "c"`;
  expect(execaSync('sh', ['-c', `printf %s ${shellWord(text)}`]).stdout).toBe(text);
});
