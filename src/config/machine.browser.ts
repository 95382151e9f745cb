function noFiles(_path: string): never {
  throw Object.assign(new Error(), { code: 'a browser has no files' });
}

export const machine = {
  separator: '/',
  env: () => ({}),
  home: () => undefined,
  resolve: (...paths: string[]) => paths.at(-1) ?? '.',
  realPath: noFiles,
  readText: noFiles,
  readEnvFile: noFiles,
};
