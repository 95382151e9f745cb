import { createRequire } from 'node:module';
import { Command, CommanderError, InvalidArgumentError, Option } from 'commander';
import { raise } from '../support/objects.js';
import { call, prompt, read } from './commands/call.js';
import { doctor } from './commands/doctor.js';
import { list, types } from './commands/list.js';
import { login, logout } from './commands/login.js';
import { serve } from './commands/serve.js';
import { close, keep, sessions } from './commands/sessions.js';
import { watch } from './commands/watch.js';
import { prepareFolder } from './content.js';
import { Failure, Status } from './failure.js';
import type { Options } from './options.js';
import { Run } from './run.js';
import { printable } from './terminal/printable.js';

/** Resolves to the exit status, unless all went well. */
export type Action = (run: Run) => Promise<number | void>;

const MS_PER_UNIT = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };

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

/** Runs what the command line asks for through `perform`, and gives the exit status. */
export async function runCommandLine(
  words: string[],
  perform: (action: Action, run: Run) => Promise<number>,
): Promise<number> {
  const dashes = words.includes('--') ? words.indexOf('--') : undefined;
  const command = dashes === undefined ? undefined : words.slice(dashes + 1);
  const program = createProgram();
  let status = Status.usage;

  /** In `operands`, `<a>` must be given, `[a]` may be, and `[a...]` may be any number of times. */
  function define(name: string, action: Action, operands: string, description: string): Command {
    const usage = `[url] ${operands} [options] [-- command...]`;
    return program
      .command(name)
      .description(description)
      .usage(usage)
      .argument('[operands...]')
      .action(async (given: string[], _options, self: Command) => {
        const run = withUrl(name, given, { ...self.optsWithGlobals(), command });
        const { length } = run.operands;
        const fits = length === 0 ? !operands.includes('<') : length === 1 || operands.includes('...');
        if (!fits) throw new Failure(`Usage: rx-mcp ${name} ${usage}`);
        status = await perform(action, run);
      });
  }

  /** For a command that is about no server. */
  function definePlain(usage: string, action: Action, description: string, hidden = false): void {
    program
      .command(usage, { hidden })
      .description(description)
      .action(async function () {
        status = await perform(action, new Run(this.args, this.optsWithGlobals()));
      });
  }

  keeping(define('list', list, '[server|tool]', 'list the tools, resources and prompts, or describe one tool'))
    .option('--tools', 'list only the tools')
    .option('--resources', 'list only the resources')
    .option('--prompts', 'list only the prompts');
  for (const printing of [
    define('call', call, '<tool> [key=value...]', 'call a tool; also takes key:=JSON, key@=FILE, and JSON on stdin'),
    define('read', read, '<uri>', 'read a resource'),
    define('prompt', prompt, '<name> [key=value...]', 'get a prompt'),
    define('watch', watch, '[uri]', 'follow a resource, or else the changes of the lists'),
  ]) {
    keeping(printing)
      .option('--save <folder>', 'save images, audio and other binary content there', prepareFolder)
      // A pipe always gets the exact bytes, so this asks for nothing more.
      .addOption(new Option('--raw').hideHelp());
  }
  recording(define('types', types, '[server...]', 'print the TypeScript type of the tools'));
  define('doctor', doctor, '[server...]', 'start each server, and report how it went');
  define('login', login, '[server]', 'log in with OAuth, and keep the login for later commands')
    .option('--scope <scope>', 'ask for this scope too (repeatable)', collect)
    .option('--no-browser', 'print the address of the login page, and take the one where it ends from stdin')
    .option('--client-id <id>', 'log in as this registered client')
    .addOption(new Option('--client-secret <secret>', "the client's secret").env('RX_MCP_CLIENT_SECRET'))
    .option('--issuer <url>', 'the only authorization server that may get the secret')
    .option('--callback-port <port>', "the port in the client's http://localhost:PORT/callback");
  define('logout', logout, '[server]', 'forget a login');
  define('serve', serve, '[server...]', 'offer the servers as one MCP server, on stdio')
    .option('--http <port>', 'serve on this loopback port, to clients with the token ($RX_MCP_SERVE_TOKEN)', port)
    .option('--search', 'offer search_tools and call_tool in place of all tools');
  definePlain('sessions', sessions, 'list the sessions, which keep servers between commands');
  definePlain('close <session>', close, 'end a session and its servers');
  definePlain('keep', keep, 'keep one server of a session', true);

  // Commander has printed the help, or told the mistake.
  return program.parseAsync(words.slice(0, dashes), { from: 'user' }).then(
    () => status,
    (error) => (error instanceof CommanderError ? error.exitCode && Status.usage : raise(error)),
  );
}

function recording(command: Command): Command {
  return command
    .option('--record <file>', 'write what is said with the server to this file')
    .addOption(
      new Option('--replay <file>', 'answer from this recording, with no server').conflicts(['record', 'session']),
    );
}

function keeping(command: Command): Command {
  return recording(command)
    .option('--session <name>', 'keep the servers running for later commands with this name', sessionName)
    .option('--idle <time>', 'end a new session after this long without a command (default: 30m)', milliseconds)
    .setOptionValue('mayKeep', true);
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
        `${command.name()} ${command.usage().replace(/^\[url\] | \[options\].*|^\[options\] ?/g, '')}`.trim(),
    })
    .configureOutput({ outputError: (text, write) => write(printable(withoutValues(text))) })
    .exitOverride();
}

/** The first operand that is a URL is the server, unless it has to be the URI of a resource. */
function withUrl(name: string, operands: string[], options: Options): Run {
  const at = operands.findIndex((operand) => /^https?:\/\//i.test(operand));
  const hasTarget = options.url ?? options.config ?? options.server ?? options.command;
  const isUri = name === 'read' && operands.length === 1;
  if (at < 0 || hasTarget !== undefined || isUri) return new Run(operands, options);
  return new Run(operands.toSpliced(at, 1), { ...options, url: operands[at] });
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

function port(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65_535) throw new InvalidArgumentError('It takes a port, such as 8931.');
  return Number(text);
}

/** An unset variable in a script gives an empty one. */
function sessionName(text: string): string {
  if (!/^\w[\w.-]*$/.test(text)) throw new InvalidArgumentError('It takes a name of letters, digits, "-" and ".".');
  return text;
}

function milliseconds(text: string): number {
  const [, amount, unit = 's'] = /^(\d+(?:\.\d+)?)(ms|s|m|h)?$/.exec(text) ?? [];
  if (!amount) throw new InvalidArgumentError('It takes seconds, or a time such as 500ms or 5m.');
  return Number(amount) * MS_PER_UNIT[unit as keyof typeof MS_PER_UNIT] || Infinity;
}
