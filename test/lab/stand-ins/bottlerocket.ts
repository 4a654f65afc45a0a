import { writeFile } from 'node:fs/promises';
import type { Machine } from '../machine/machine.ts';
import { writeFiles } from '../parts/debian.ts';
import type { HostImage } from '../parts/host-images.ts';
import { RealSettingsApi } from '../real/settings-api.ts';
import type { HostApi } from './host-api.ts';
import { renderHostContainer, UNIT } from './render-host-container.ts';
import { SettingsApi } from './settings-api.ts';
import { merge, type Settings } from './settings-model.ts';

export interface HostOptions {
  settings: Settings;
  images: ReadonlyMap<string, HostImage>;
  restartSeconds: number;
  /** Whether the machine's root holds Bottlerocket's own programs. */
  isReal: boolean;
}

/** Bottlerocket runs five commands before each start of the kubelet, and one of them imports an image. */
export const KUBELET_RESTART_SECONDS = 1;

/** host/bin/before-kubelet waits this long. */
export function setKubeletRestart(machine: Machine, seconds: number): Promise<void> {
  return writeFile(machine.path('/var/lib/lab/kubelet-restart-seconds'), `${seconds}\n`);
}

/** Makes a machine behave as Bottlerocket does: its settings become files, and writing one restarts what uses it. */
export class Bottlerocket {
  readonly api: HostApi;
  readonly #machine: Machine;
  readonly #options: HostOptions;
  #held = true;
  #containerChanges: Promise<unknown> = Promise.resolve();

  constructor(machine: Machine, options: HostOptions) {
    this.#machine = machine;
    this.#options = options;
    const { address, hostname } = machine.spec;
    const generated = { kubernetes: { 'node-ip': address }, network: { hostname } };
    const Api = options.isReal ? RealSettingsApi : SettingsApi;
    this.api = new Api(machine, {
      userData: merge<Settings>(generated, options.settings),
      restartContainer: (settings) => this.#restartContainer(settings),
    });
  }

  /** Fills a fresh /etc from the settings. */
  async configure(): Promise<void> {
    await this.api.boot();
    await this.#renderContainer(this.api.settings);
    await writeFiles(this.#machine.path(`/etc/systemd/system/${UNIT}.d`), {
      'restart.conf': `[Service]\nRestartSec=${this.#options.restartSeconds}\n`,
    });
  }

  /** Lets the host container run, now and at every later boot. */
  async release(): Promise<void> {
    this.#held = false;
    await this.#renderContainer(this.api.settings);
    await this.#machine.exec(['systemctl', 'start', UNIT]);
  }

  #restartContainer(settings: Settings): Promise<unknown> {
    const restart = async () => {
      await this.#machine.exec(['systemctl', 'stop', UNIT]);
      await this.#renderContainer(settings);
      await this.#machine.exec(['systemctl', 'start', UNIT]);
    };
    this.#containerChanges = this.#containerChanges.then(restart, restart);
    return this.#containerChanges;
  }

  #renderContainer(settings: Settings): Promise<void> {
    return renderHostContainer(this.#machine, settings, this.#options.images, this.#held);
  }
}
