import { Subscription, type SchedulerAction, type SchedulerLike } from 'rxjs';

/** For one delay at a time. rxjs's own scheduler would bypass the timers of `workerd/globals.ts`. */
export const scheduler: SchedulerLike = {
  now: () => Date.now(),
  schedule<T>(work: (this: SchedulerAction<T>, state: T) => void, delay?: number, state?: T): Subscription {
    const action = new Subscription(() => clearTimeout(timer));
    const timer = setTimeout(() => work.call(action as SchedulerAction<T>, state as T), delay);
    return action;
  },
};
