import { lazily } from '../../platform/load-module.js';

export const loadJose = lazily(() => import('jose'));
