import type { Machine } from '../machine/machine.ts';
import { writeFiles } from '../parts/debian.ts';
import type { HostImage } from '../parts/host-images.ts';
import { CONTAINER, renderHostContainer, UNIT } from './render-host-container.ts';
import { renderKubelet, renderStaticPods } from './render-kubelet.ts';
import { SettingsApi } from './settings-api.ts';
import { merge, type Settings } from './settings-model.ts';

export interface HostOptions {
  settings: Settings;
  images: ReadonlyMap<string, HostImage>;
  restartSeconds: number;
}

/** Makes a machine behave as Bottlerocket does: its settings become files, and writing one restarts what uses it. */
export class Bottlerocket {
  readonly api: SettingsApi;
  readonly #machine: Machine;
  readonly #options: HostOptions;
  #held = true;
  #containerChanges: Promise<unknown> = Promise.resolve();

  constructor(machine: Machine, options: HostOptions) {
    this.#machine = machine;
    this.#options = options;
    const { address, hostname } = machine.spec;
    const defaults = { kubernetes: { 'node-ip': address, 'cloud-provider': 'external' }, network: { hostname } };
    this.api = new SettingsApi(merge<Settings>(defaults, options.settings), (keys) => this.#apply(keys));
  }

  /** Fills a fresh /etc from the settings. */
  async configure(): Promise<void> {
    const kubernetes = this.api.settings.kubernetes ?? {};
    await renderKubelet(this.#machine, kubernetes);
    await this.#renderContainer();
    await writeFiles(this.#machine.path(`/etc/systemd/system/${UNIT}.d`), {
      'restart.conf': `[Service]\nRestartSec=${this.#options.restartSeconds}\n`,
    });
    await this.api.listen(this.#machine.path('/run/api.sock'));
    try {
      renderStaticPods(this.#machine, kubernetes);
    } catch (error) {
      this.api.errors.push((error as Error).message);
    }
  }

  /** Lets the host container run, now and at every later boot. */
  async release(): Promise<void> {
    this.#held = false;
    await this.#renderContainer();
    await this.#machine.exec(['systemctl', 'start', UNIT]);
  }

  async #apply(keys: string[]): Promise<void> {
    const touches = (pattern: RegExp) => keys.some((key) => pattern.test(key));
    const proxy = touches(/^network\.(https|no)-proxy/);
    const kubernetes = this.api.settings.kubernetes ?? {};
    const jobs = [
      touches(/^kubernetes\.static-pods\./) && (async () => renderStaticPods(this.#machine, kubernetes))(),
      touches(/^network\.hostname/) &&
        this.#machine.exec(['busybox', 'hostname', `${this.api.settings.network?.hostname}`]),
      (proxy || touches(/^kubernetes\.(?!static-pods\.)/)) && this.#restartKubelet(),
      (proxy || touches(new RegExp(`^host-containers\\.${CONTAINER}\\.`))) && this.#restartContainer(),
    ];
    await Promise.all(jobs);
  }

  async #restartKubelet(): Promise<void> {
    await renderKubelet(this.#machine, this.api.settings.kubernetes ?? {});
    await this.#machine.exec(['systemctl', 'try-restart', 'kubelet']);
  }

  #restartContainer(): Promise<unknown> {
    const restart = async () => {
      await this.#machine.exec(['systemctl', 'stop', UNIT]);
      await this.#renderContainer();
      await this.#machine.exec(['systemctl', 'start', UNIT]);
    };
    this.#containerChanges = this.#containerChanges.then(restart, restart);
    return this.#containerChanges;
  }

  #renderContainer(): Promise<void> {
    return renderHostContainer(this.#machine, this.api.settings, this.#options.images, this.#held);
  }
}
