export { APP_CAPABILITIES, appOf, type AppCallOptions, type AppOptions, type McpApp } from './app.js';
export type { AppCsp, AppPage, AppPermissions } from './page.js';
