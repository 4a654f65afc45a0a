import { errorMessage } from '../system/errors.ts';
import type { FileWriter } from '../system/files.ts';
import type { Log } from '../system/log.ts';
import { redactedJson } from '../system/redact.ts';
import { leadingStep, type State, type StepRecord } from './state.ts';

const batchFor = 10;

/** Keeps state.json in step with the run. */
export class Journal {
  state: Readonly<State>;
  /** Called before each save. Saves are batched, so it never sees a state that lasted only an instant. */
  onSave: () => void = () => {};
  readonly #disk: FileWriter;
  readonly #path: string;
  readonly #log: Log;
  #saved = '';
  #timer: NodeJS.Timeout | undefined;

  constructor(disk: FileWriter, path: string, state: State, log: Log) {
    this.#disk = disk;
    this.#path = path;
    this.#log = log;
    this.state = state;
  }

  update(changes: Partial<State>): void {
    const next = { ...this.state, ...changes };
    if (JSON.stringify(next) === JSON.stringify(this.state)) return;
    const step = leadingStep(next);
    const state = step?.state === 'failed' || step?.state === 'blocked' ? step.state : 'running';
    this.state = { ...next, state: next.succeededAt ? 'succeeded' : state, diagnosis: step?.diagnosis };
    this.#timer ??= setTimeout(() => this.save(), batchFor);
  }

  step(name: string): StepRecord | undefined {
    return this.state.steps.find((step) => step.name === name);
  }

  updateStep(name: string, changes: Partial<StepRecord>): void {
    this.update({ steps: this.state.steps.map((step) => (step.name === name ? { ...step, ...changes } : step)) });
  }

  addSteps(names: string[]): void {
    const added = names.map((name): StepRecord => ({ name, state: 'pending', attempts: 0 }));
    this.update({ steps: [...this.state.steps, ...added] });
  }

  /** Saves at once. Without a call, changes are saved within moments. */
  save(): void {
    this.onSave();
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const text = `${redactedJson(this.state, 2)}\n`;
    if (text === this.#saved) return;
    try {
      this.#disk.write(this.#path, text);
      this.#saved = text;
    } catch (error) {
      // The steps look at the world and not at this file, so a full disk need not stop them.
      this.#log.warn(`The state could not be saved: ${errorMessage(error)}`);
    }
  }
}
