export { asyncScheduler as scheduler } from 'rxjs';
