/** Whether a thing with any of these names passes an include and an exclude list. An exclusion wins. */
export function passes(names: string[], include?: readonly string[], exclude?: readonly string[]): boolean {
  const isListed = (patterns: readonly string[]) =>
    patterns.some((pattern) => names.some((name) => matches(pattern, name)));
  return (!include || isListed(include)) && !(exclude && isListed(exclude));
}

/** `*` stands for any text. Names come from servers, so this never backtracks. */
function matches(pattern: string, name: string): boolean {
  if (!pattern.includes('*')) return pattern === name;
  const [first = '', ...middle] = pattern.split('*');
  const last = middle.pop() as string;
  if (!name.startsWith(first)) return false;
  let position = first.length;
  for (const part of middle) {
    position = name.indexOf(part, position);
    if (position < 0) return false;
    position += part.length;
  }
  return name.length - last.length >= position && name.endsWith(last);
}
