import type { Extensible } from './common.js';

export interface McpNotification {
  method: string;
  params?: Record<string, unknown>;
}

export type LoggingLevel = 'debug' | 'info' | 'notice' | 'warning' | 'error' | 'critical' | 'alert' | 'emergency';

export interface LoggingMessageNotification extends Extensible {
  level: LoggingLevel;
  logger?: string;
  data: unknown;
}

export interface Progress {
  progress: number;
  total?: number;
  message?: string;
}

export interface ProgressNotification extends Progress, Extensible {
  progressToken: string | number;
}

export interface ElicitationCompleteNotification extends Extensible {
  elicitationId: string;
}
