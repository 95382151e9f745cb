export interface Encoding {
  name: 'utf-8' | 'utf-16le' | 'utf-16be' | 'windows-1252';
  bom: boolean;
}

/** Windows-1252 at 0x80 to 0x9f. Some Node releases decode that range as Latin-1. */
const HIGH_CONTROLS = '€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8dŽ\x8f\x90‘’“”•–—˜™š›œ\x9džŸ';

/** Bytes as Notepad, PowerShell or any editor saves them. The text has no BOM. */
export function decode(bytes: Buffer): { text: string; encoding: Encoding } {
  const name = encodingOf(bytes);
  let text: string;
  if (name === 'windows-1252') {
    text = bytes.toString('latin1').replace(/[\x80-\x9f]/g, (char) => HIGH_CONTROLS.charAt(char.charCodeAt(0) - 0x80));
    text = text.replace(/^ï»¿/, '');
  } else {
    text = new TextDecoder(name, { ignoreBOM: true }).decode(bytes);
  }
  const bom = text.startsWith('\uFEFF');
  return { text: bom ? text.slice(1) : text, encoding: { name, bom } };
}

/** A file that was Windows-1252 becomes UTF-8, which is what hosts read. */
export function encode(text: string, { name, bom }: Encoding): Buffer {
  const bytes = Buffer.from((bom ? '\uFEFF' : '') + text, name.startsWith('utf-16') ? 'utf16le' : 'utf8');
  return name === 'utf-16be' ? bytes.swap16() : bytes;
}

function encodingOf(bytes: Buffer): Encoding['name'] {
  const [first, second] = bytes;
  // Without a BOM, UTF-16 shows in the zero byte of a first character that is ASCII.
  if ((first === 0xff && second === 0xfe) || (first && second === 0)) return 'utf-16le';
  if ((first === 0xfe && second === 0xff) || (first === 0 && second)) return 'utf-16be';
  try {
    new TextDecoder('utf-8', { fatal: true }).decode(bytes);
    return 'utf-8';
  } catch {
    return 'windows-1252';
  }
}
