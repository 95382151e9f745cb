/** `*` stands for any text. Names come from servers, so this never backtracks. */
export function matches(pattern: string, name: string): boolean {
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
