import { lazily } from '../../support/load-module.js';

export const loadValidator = lazily(() => import('./index.js'));
