import { lazily } from '../../platform/load-module.js';

export const loadValidator = lazily(() => import('./index.js'));
