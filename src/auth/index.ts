export type { AuthProvider } from '../transport/http/auth-provider.js';
export { bearer, type BearerRequest } from './bearer.js';
export { clientCredentials, enterpriseManaged, jwtBearer } from './machine.js';
export { oauth, type LoginOptions, type OAuthProvider } from './oauth.js';
export type {
  ClientCredentialsOptions,
  EnterpriseManagedOptions,
  JwtBearerOptions,
  OAuthOptions,
  ServerOverride,
} from './options.js';
export { perUser } from './per-user.js';
export { fileStore } from './store/file-store.js';
export { postgresStore } from './store/postgres-store.js';
export { redisStore } from './store/redis-store.js';
export { memoryStore, webStore, type AuthStore } from './store/store.js';
