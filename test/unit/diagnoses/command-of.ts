import { commandsOf } from '../../../src/diagnoses/commands.ts';

/** The command that is printed last for a diagnosis. */
export const commandOf = (diagnosis) => commandsOf(diagnosis?.action).at(-1)?.command;
