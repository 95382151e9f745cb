function noFiles(_path: string): never {
  throw Object.assign(new Error(), { code: 'a browser has no files' });
}

export const machine = {
  separator: '/',
  env: (): Record<string, string> => ({}),
  home: () => undefined,
  resolve: (...paths: string[]) => paths.at(-1) ?? '.',
  realPath: noFiles,
  readText: (path: string): string => noFiles(path),
  readEnvFile: (path: string): Record<string, string> => noFiles(path),
};
