const { versions } = process;
const { navigator } = globalThis as { navigator?: { userAgent?: string } };

/** Whether sockets are made by Node's own agents. Other runtimes have the same modules, and connect in their own ways. */
export const SEES_ADDRESSES: boolean = !versions.bun && !versions.deno && navigator?.userAgent !== 'Cloudflare-Workers';
