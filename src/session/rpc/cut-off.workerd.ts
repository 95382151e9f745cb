import { throwError } from 'rxjs';
import { McpError } from '../../protocol/errors.js';

/** How work ends that cannot start over when workerd has ended the invocation that ran it. */
export const CUT_OFF$ = throwError(
  () =>
    new McpError('transport', "the Worker's request that held it has ended", { delivery: 'unknown', transient: true }),
);
