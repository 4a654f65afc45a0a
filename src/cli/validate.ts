import type { Diagnosis } from '../diagnoses/diagnosis.ts';
import { type Validation, validateFile } from '../workstation/validate.ts';
import { describeDiagnosis, exitCodes, paint, print, printJson, wrap } from './output.ts';

export async function validate(file: string, options: { json?: boolean }): Promise<number> {
  const validation = await validateFile(file);
  if (options.json) printJson(validation);
  else print(describeValidation(validation));
  return validation.valid ? exitCodes.fine : exitCodes.problem;
}

function describeValidation(validation: Validation): string[] {
  const { valid, role, problems, warnings } = validation;
  const warned = warnings.length > 0 ? `, with ${counted(warnings, 'warning')}` : '';
  const answer = valid
    ? `${paint('green', 'Valid')} user-data for the role ${role}${warned}.`
    : `${paint('red', 'Not valid')}: ${counted(problems, 'problem')}.`;
  return [
    answer,
    ...problems.flatMap((problem) => ['', ...describeDiagnosis(problem)]),
    ...warnings.flatMap((warning) => ['', `${paint('yellow', 'Warning')} ${describeDiagnosis(warning).join('\n')}`]),
    ...(valid ? describePlan(validation) : []),
  ];
}

function describePlan({ files, steps, settings }: Validation): string[] {
  const ownerWidth = Math.max(...files.map(({ owner }) => owner.length));
  return [
    ...section(
      'Files',
      files.map(({ mode, owner, path }) => `  ${mode} ${owner.padEnd(ownerWidth)} ${path}`),
    ),
    ...section('Steps', wrap('  ', steps.join(', '))),
    ...section(
      'Settings from node labels',
      settings.map(({ name, value }) => `  ${name}: ${value}`),
    ),
  ];
}

function section(title: string, lines: string[]): string[] {
  return lines.length > 0 ? ['', paint('bold', title), ...lines] : [];
}

function counted(list: Diagnosis[], noun: string): string {
  return `${list.length} ${noun}${list.length === 1 ? '' : 's'}`;
}
