import { createRequire } from 'node:module';
import { Command, CommanderError, InvalidArgumentError, Option } from 'commander';
import { call } from './commands/call.js';
import { doctor } from './commands/doctor.js';
import { list } from './commands/list.js';
import { login, logout } from './commands/login.js';
import { prompt } from './commands/prompt.js';
import { read } from './commands/read.js';
import { types } from './commands/types.js';
import { watch } from './commands/watch.js';
import { Failure, Status } from './failure.js';
import type { Invocation, Options } from './invocation.js';
import type { Run } from './run.js';
import { printable } from './terminal/printable.js';

interface Parsed {
  /** Resolves to the exit status. */
  command(run: Run): Promise<number>;
  invocation: Invocation;
}

/** How many operands a command takes, besides the server's URL. */
type Arity = [least: number, most: number];

const MS_PER_UNIT = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };

const CALL_DESCRIPTION = 'call a tool; also takes key:=JSON, key@=FILE, and JSON on stdin';

const EPILOGUE = `
The server is a URL, a command after --, or those of --config FILE. With none of
these, the config files of the usual MCP hosts are used.

Examples:
  rx-mcp list https://example.com/mcp
  rx-mcp call get-sum a=1 b=2 -- npx @modelcontextprotocol/server-everything
  echo '{"path":"a.txt"}' | rx-mcp call files__read_file --config mcp.json
  rx-mcp types --config mcp.json > tools.ts

Exit status: 0 done, 1 the tool or request failed, 2 wrong usage or config,
3 a server is unavailable, 130 interrupted.`;

/** Gives an exit status where there is nothing to run: after the help, or after a mistake that has been told. */
export function parseCommandLine(words: string[]): Parsed | number {
  const dashes = words.includes('--') ? words.indexOf('--') : words.length;
  const serverCommand = dashes < words.length ? words.slice(dashes + 1) : undefined;
  const program = createProgram();
  let parsed: Parsed | undefined;

  const define = (command: Parsed['command'], usage: string, arity: Arity, description: string) => {
    const [name = '', ...operandNames] = usage.split(' ');
    return program
      .command(name)
      .description(description)
      .usage(`[url] ${operandNames.join(' ')} [options] [-- command...]`)
      .argument('[operands...]')
      .action((operands: string[], _options, self: Command) => {
        const invocation = withUrl({ options: self.optsWithGlobals<Options>(), operands, serverCommand }, name);
        const { length } = invocation.operands;
        if (length < arity[0] || length > arity[1]) throw new Failure(`Usage: rx-mcp ${name} ${self.usage()}`);
        parsed = { command, invocation };
      });
  };

  define(list, 'list [server|tool]', [0, 1], 'list the tools, resources and prompts, or describe one tool')
    .option('--tools', 'list only the tools')
    .option('--resources', 'list only the resources')
    .option('--prompts', 'list only the prompts');
  printsContent(define(call, 'call <tool> [key=value...]', [1, Infinity], CALL_DESCRIPTION));
  printsContent(define(read, 'read <uri>', [1, 1], 'read a resource'));
  printsContent(define(prompt, 'prompt <name> [key=value...]', [1, Infinity], 'get a prompt'));
  printsContent(define(watch, 'watch [uri]', [0, 1], 'follow a resource, or else the changes of the lists'));
  define(types, 'types [server...]', [0, Infinity], 'print the TypeScript type of the tools');
  define(doctor, 'doctor [server...]', [0, Infinity], 'start each server, and report how it went');
  define(login, 'login [server]', [0, 1], 'log in with OAuth, and keep the login for later commands')
    .option('--scope <scope>', 'ask for this scope too (repeatable)', collect)
    .option('--no-browser', 'only print the address of the login page');
  define(logout, 'logout [server]', [0, 1], 'forget a login');

  try {
    program.parse(words.slice(0, dashes), { from: 'user' });
    return parsed ?? Status.usage;
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    return error.exitCode === 0 ? Status.ok : Status.usage;
  }
}

function printsContent(command: Command): void {
  command
    .option('--save <folder>', 'save images, audio and other binary content there')
    // A pipe always gets the exact bytes, so this asks for nothing more.
    .addOption(new Option('--raw').hideHelp());
}

function createProgram(): Command {
  const { version } = createRequire(import.meta.url)('../../package.json') as { version: string };
  return new Command('rx-mcp')
    .description('Use MCP servers from the shell.')
    .version(version)
    .option('-c, --config <file>', "use this file's servers")
    .option('--url <url>', 'use the server at this URL')
    .option('-s, --server <name>', 'use only this server of the config (repeatable)', collect)
    .option('--trust', 'let the config files in this folder run commands and read variables')
    .option('-H, --header <name:value>', 'send this header to the URL (repeatable)', collect)
    .option('--token <token>', 'send this bearer token to the URL (default: $RX_MCP_TOKEN)')
    .option('-e, --env <name[=value]>', 'give the command this variable (repeatable)', collect)
    .option('--inherit-env', 'give the command all variables')
    .option('--timeout <time>', 'how long a server may be silent: 90, 500ms, 5m; 0 for ever', milliseconds)
    .option('--json', 'print the whole result as JSON')
    .option('-v, --verbose', "also show the servers' stderr, debug logs, and what was tolerated")
    .addHelpText('after', EPILOGUE)
    .configureHelp({
      showGlobalOptions: true,
      subcommandTerm: (command) =>
        `${command.name()} ${command.usage().replace(/^\[url\] | \[options\].*/g, '')}`.trim(),
    })
    .configureOutput({ outputError: (text, write) => write(printable(withoutValues(text))) })
    .exitOverride();
}

/** The first operand that is a URL is the server, unless it has to be the URI of a resource. */
function withUrl(invocation: Invocation, command: string): Invocation {
  const { options, operands, serverCommand } = invocation;
  const at = operands.findIndex((operand) => /^https?:\/\//i.test(operand));
  const hasTarget = options.url ?? options.config ?? options.server ?? serverCommand;
  const isUri = command === 'read' && operands.length === 1;
  if (at < 0 || hasTarget !== undefined || isUri) return invocation;
  return { options: { ...options, url: operands[at] }, operands: operands.toSpliced(at, 1) };
}

/** A mistyped `--token=…` must not be shown whole, nor a URL that stands before the command. */
function withoutValues(message: string): string {
  return message
    .replace(/(unknown option '(?:--[^=']*|-.)).*'/s, "$1'")
    .replace(/unknown command 'https?:.*/is, 'the command goes before the URL, as in: rx-mcp list URL\n');
}

function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

function milliseconds(text: string): number {
  const [, amount, unit = 's'] = /^(\d+(?:\.\d+)?)(ms|s|m|h)?$/.exec(text) ?? [];
  if (!amount) throw new InvalidArgumentError('It takes seconds, or a time such as 500ms or 5m.');
  return Number(amount) * MS_PER_UNIT[unit as keyof typeof MS_PER_UNIT] || Infinity;
}
