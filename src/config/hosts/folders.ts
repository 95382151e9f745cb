import { machine } from '../machine.js';
import type { ConfigOptions } from '../types.js';
import type { Host } from './host.js';
import { slashed } from './recognize.js';

const HOST_FOLDER =
  /[\\/]\.(vscode|cursor|gemini|zed|codex|roo|github|amazonq|kiro|continue|opencode|devcontainer)([\\/](settings|(cli-)?agents|mcpServers))?$/i;

export interface Folders {
  /** That of the config file. */
  folder: string;
  workspace: string;
  /** The plugin or extension that the file would be part of. */
  plugin?: string;
  /** Where a server without `cwd` starts, if the host has a rule for that. */
  start?: string;
}

/** `host` is the one that the path or an option names. */
export function foldersOf({ file, workspaceFolder }: ConfigOptions, host: Host | undefined): Folders {
  const folder = file ? machine.resolve(file, '..') : machine.resolve();
  const above = HOST_FOLDER.test(folder) ? folder.replace(HOST_FOLDER, '') || machine.separator : undefined;
  const workspace = workspaceFolder ?? above ?? folder;
  const plugin = file && !above ? folder.replace(/[\\/]\.claude-plugin$/, '') : undefined;
  if (!host?.startsIn) return { folder, workspace, plugin };
  if (host.startsIn === 'folder of the file') return { folder, workspace: folder, start: file ? folder : undefined };

  const path = slashed(file && machine.resolve(file));
  const isUsers =
    above === machine.home() ||
    host.user.some((place) => !place.startsWith('~') && path.endsWith(place.replace(/^\w+/, '').toLowerCase()));
  if (isUsers && host.startsIn === 'workspace or home') return { folder, workspace, start: machine.home() };
  const isProjects = !isUsers && (above !== undefined || host.project.some((place) => path.endsWith(`/${place}`)));
  return { folder, workspace, start: isProjects || workspaceFolder ? workspace : undefined };
}
