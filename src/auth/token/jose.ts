import { lazily } from '../../support/load-module.js';

export const loadJose = lazily(() => import('jose'));
