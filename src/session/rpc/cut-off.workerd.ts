import { throwError } from 'rxjs';
import { passingFault } from '../../protocol/errors.js';

/** How work ends that cannot start over when workerd has ended the invocation that ran it. */
export const CUT_OFF$ = throwError(() => passingFault("the Worker's request that held it has ended", 'unknown'));
