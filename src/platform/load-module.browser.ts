export function lazily<Module>(load: () => Promise<Module>): () => Promise<Module> {
  return load;
}
