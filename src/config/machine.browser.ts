function noFiles(): never {
  throw Object.assign(new Error(), { code: 'a browser has no files' });
}

export const machine = {
  separator: '/',
  env: (): Record<string, string | undefined> => ({}),
  home: (): string | undefined => undefined,
  resolve: (...paths: string[]): string => paths.at(-1) ?? '.',
  realPath: noFiles as (path: string) => string,
  readText: noFiles as (path: string) => string,
  readEnvFile: noFiles as (path: string) => Record<string, string>,
};
