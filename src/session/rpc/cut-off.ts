import { EMPTY, type Observable } from 'rxjs';

/** Only workerd cuts work off. See the twin. */
export const CUT_OFF$: Observable<never> = EMPTY;
