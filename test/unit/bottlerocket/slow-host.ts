import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { HostSettings, withChanges } from '../../../src/bottlerocket/host-settings.ts';
import { hostPaths } from '../../../src/bottlerocket/paths.ts';
import { FileReader } from '../../../src/system/files.ts';
import { scope, scratch } from '../system/scratch.ts';

/** A settings API whose appliers show in /proc, take their time, and render what was stored when they started. */
export class SlowHost {
  root = scratch();
  files = new FileReader(this.root);
  stored = {};
  applySeconds = 8;
  renders = true;
  showsAppliers = true;
  /** Errors for the next commands, by program. */
  failures = { apiclient: [], chroot: [] };
  commands = [];
  transactions = [];
  overlaps = 0;
  #applying = 0;

  /** What a newly started process would write with. */
  open(signal = scope.signal) {
    const run = async (program, args, options) => this.#run(program.split('/').at(-1), args, options);
    return { ...scope, signal, files: this.files, host: new HostSettings({ run, files: this.files }, signal) };
  }

  write(path, text) {
    mkdirSync(dirname(this.root + path), { recursive: true });
    writeFileSync(this.root + path, text);
  }

  startProcess(pid, name, { parent = 1, state = 'S' } = {}) {
    this.write(`/proc/${pid}/stat`, `${pid} (${name}) ${state} ${parent} 0 0`);
    return () => rmSync(`${this.root}/proc/${pid}`, { recursive: true });
  }

  #run(program, args, options) {
    this.commands.push({ line: [program, ...args].join(' '), ...options });
    const failure = this.failures[program].shift();
    if (failure) throw failure;
    if (args.includes('apply')) this.#commit(JSON.parse(options.input).settings);
    return JSON.stringify({ settings: { kubernetes: this.stored } });
  }

  #commit(settings) {
    this.stored = withChanges(this.stored, settings.kubernetes ?? {});
    const snapshot = this.stored;
    const pid = 100 + this.transactions.push(settings);
    const end = this.startProcess(pid, this.showsAppliers ? 'thar-be-setting' : 'other');
    if (this.#applying++ > 0) this.overlaps++;
    setTimeout(() => {
      if (this.renders) this.#render(snapshot);
      this.#applying--;
      end();
    }, this.applySeconds * 1000);
  }

  #render(settings) {
    for (const [key, { enabled, manifest }] of Object.entries(settings['static-pods'] ?? {})) {
      const path = `${hostPaths.staticPods}/${key}`;
      if (enabled) this.write(path, atob(manifest));
      else rmSync(this.root + path, { force: true });
    }
  }
}
