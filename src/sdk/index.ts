export { fromSdkAuth, type SdkAuthProvider } from './auth.js';
export { fromSdkTransport, type SdkTransport } from './transport.js';
