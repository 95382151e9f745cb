// Real Redis and PostgreSQL servers on loopback ports, with their data in temporary folders.
// Each has a `url`, `stop()` and `start()`, which keep the data, and `close()`, which the spec must call.
import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { until } from '../support/harness.js';
import { findProgram, freePort } from './programs.js';

const NOBODY = { uid: 65534, gid: 65534 };
const tempFolder = () => fs.mkdtempSync(join(tmpdir(), 'rx-mcp-db-'));
const remove = (folder) => fs.rmSync(folder, { recursive: true, force: true });

/** `ready` is what the program prints once it takes commands. */
async function supervise({ folder, command, args, options = {}, ready, stopSignal }) {
  let child;
  const isRunning = () => child?.exitCode === null && child.signalCode === null;
  const server = {
    async start() {
      if (isRunning()) return;
      child = spawn(command, args, { cwd: folder, stdio: ['ignore', 'pipe', 'pipe'], ...options });
      let log = '';
      for (const output of [child.stdout, child.stderr]) output.on('data', (text) => (log = (log + text).slice(-9000)));
      await until(() => {
        if (!isRunning()) throw new Error(`${command} exited:\n${log}`);
        return log.includes(ready);
      });
    },
    async stop() {
      if (isRunning()) await Promise.all([once(child, 'exit'), child.kill(stopSignal)]);
    },
    close: () => server.stop().then(() => remove(folder)),
  };
  await server.start().catch((error) => server.close().then(() => Promise.reject(error)));
  return server;
}

/** `settings` are further arguments of redis-server. */
export async function startRedis(...settings) {
  const command = findProgram('REDIS_SERVER', ['redis-server'], ['--version'], 'Install Redis');
  const [port, password] = [await freePort(), `password-${randomUUID()}`];
  const args = ['--bind', '127.0.0.1', '--port', `${port}`, '--requirepass', password, '--appendonly', 'yes'];
  const server = await supervise({
    folder: tempFolder(),
    command,
    args: [...args, '--save', '', ...settings],
    ready: 'Ready to accept connections',
    stopSignal: 'SIGTERM',
  });
  return { ...server, port, password, url: `redis://:${password}@127.0.0.1:${port}` };
}

export async function startPostgres() {
  const found = findProgram('POSTGRES', ['postgres'], ['--version'], 'Install PostgreSQL');
  const [folder, port, password] = [tempFolder(), await freePort(), `password-${randomUUID()}`];
  // PostgreSQL refuses to run as root.
  const user = process.getuid() === 0 ? NOBODY : undefined;
  const options = { ...user, cwd: folder, env: { PATH: process.env.PATH, LC_ALL: 'C' } };
  let bin = dirname(locate(found));
  try {
    if (user) fs.chownSync(folder, user.uid, user.gid);
    if (spawnSync(join(bin, 'postgres'), ['--version'], options).status !== 0) bin = mirrorInstallation(bin, folder);
    fs.writeFileSync(join(folder, 'password'), password);
    fs.chmodSync(join(folder, 'password'), 0o644);
    const init = ['-D', 'data', '-U', 'postgres', '-A', 'scram-sha-256', '--pwfile=password', '-E', 'UTF8', '-N'];
    execFileSync(join(bin, 'initdb'), init, { ...options, stdio: 'pipe' });
  } catch (error) {
    remove(folder);
    throw error;
  }
  const server = await supervise({
    folder,
    command: join(bin, 'postgres'),
    args: ['-D', 'data', '-h', '127.0.0.1', '-p', `${port}`, '-k', '', '-F'],
    options,
    ready: 'ready to accept connections',
    stopSignal: 'SIGINT',
  });
  return { ...server, port, password, url: `postgres://postgres:${password}@127.0.0.1:${port}/postgres` };
}

function locate(command) {
  const places = command.includes('/') ? [command] : process.env.PATH.split(delimiter).map((at) => join(at, command));
  return fs.realpathSync(places.find((place) => fs.existsSync(place)));
}

/**
 * For an installation in root's home, which no other user can enter. conda writes its place into the programs, so
 * their copies get the new place, padded to the same length.
 */
function mirrorInstallation(bin, folder) {
  const home = dirname(bin);
  if (folder.length > home.length) throw new Error(`Install PostgreSQL where any user can run it, not in ${home}`);
  for (const part of ['lib', 'share']) mirror(join(home, part), join(folder, part));
  makeOpenFolder(join(folder, 'bin'));
  for (const name of ['postgres', 'initdb']) {
    const program = fs.readFileSync(join(bin, name), 'latin1').replaceAll(home, folder.padEnd(home.length, '/'));
    fs.writeFileSync(join(folder, 'bin', name), program, 'latin1');
    fs.chmodSync(join(folder, 'bin', name), 0o755);
  }
  return join(folder, 'bin');
}

function makeOpenFolder(path) {
  fs.mkdirSync(path);
  fs.chmodSync(path, 0o755);
}

function mirror(from, to) {
  const stats = fs.lstatSync(from);
  if (stats.isSymbolicLink()) return fs.symlinkSync(fs.readlinkSync(from), to);
  if (stats.isDirectory()) {
    makeOpenFolder(to);
    return fs.readdirSync(from).forEach((name) => mirror(join(from, name), join(to, name)));
  }
  try {
    fs.linkSync(from, to);
  } catch {
    // The folder is on another file system.
    fs.copyFileSync(from, to);
  }
}
