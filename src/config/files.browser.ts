import { McpError } from '../protocol/errors.js';

export const loadConfig = async () => needsFiles('loadConfig');
export const loadConfigSync = () => needsFiles('loadConfigSync');
export const saveConfig = async () => needsFiles('saveConfig', '');

function needsFiles(name: string, advice = ' Pass the text to parseConfig.'): never {
  throw new McpError('unsupported', `${name} needs files, which a browser lacks.${advice}`);
}
