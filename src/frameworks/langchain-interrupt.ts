// LangGraph runs a node from its start when a run is resumed. What a `task` has returned is in the checkpoint, and is
// not done again: so each request is a task, and the one that the person saw is the one that gets the answer.
import type * as LangGraph from '@langchain/langgraph';
import { configError } from '../protocol/errors.js';
import { isInputRequired } from '../protocol/methods.js';
import type { CallToolResult, InputRequiredResult, InputResponseParams } from '../protocol/types.js';
import { fieldsOf, messageOf, noop, raise } from '../support/objects.js';

type Send = (resume: InputResponseParams) => Promise<CallToolResult>;

/** One tool call's place among the tasks of its node. */
export interface PausableCall {
  run(send: Send): Promise<CallToolResult>;
  /** For a call that has come to no `run`. */
  release(): void;
}

export class Interrupts {
  /** Only those who ask for interrupts need to have the package. */
  static async load(): Promise<Interrupts> {
    return new Interrupts(await import('@langchain/langgraph'));
  }

  private constructor(private readonly graph: typeof LangGraph) {}

  /** Tasks are told apart by their order, so the place is taken before anything is awaited. */
  reserve(): PausableCall {
    if (this.graph.getConfig()?.configurable?.thread_id == null) {
      const message = "elicitation: 'interrupt' needs a LangGraph run with a checkpointer and a thread_id";
      return { run: () => Promise.reject(configError(message)), release: noop };
    }
    let begin: (send?: Send) => void;
    const begun = new Promise<Send | undefined>((resolve) => (begin = resolve));
    const outcome = this.#once('mcp_call', async () => {
      const send = await begun;
      return send && this.#converse(send);
    });
    outcome.catch(noop);
    const run = (send: Send) => {
      begin(send);
      return outcome as Promise<CallToolResult>;
    };
    return { run, release: () => begin() };
  }

  async #converse(send: Send): Promise<CallToolResult> {
    for (let resume: InputResponseParams = {}; ;) {
      const { result, mark } = await this.#once('mcp_request', async () => ({
        result: await send(resume),
        mark: crypto.randomUUID().slice(0, 8),
      }));
      if (!isInputRequired(result)) return result;
      resume = { inputResponses: this.#ask(result, mark), requestState: result.requestState };
    }
  }

  /**
   * LangGraph gives a `resume` to every interrupt of the step, also to one that nobody has seen yet. So the keys get a
   * mark that no other request has, and the run pauses again until they are answered.
   */
  #ask({ inputRequests }: InputRequiredResult, mark: string): InputResponseParams['inputResponses'] {
    const keys = Object.keys(inputRequests).map((key) => [key, `${key}@${mark}`] as const);
    const shown = { inputRequests: Object.fromEntries(keys.map(([key, marked]) => [marked, inputRequests[key]])) };
    for (;;) {
      const responses = fieldsOf(this.graph.interrupt(shown));
      if (keys.every(([, marked]) => responses[marked]))
        return Object.fromEntries(keys.map(([key, marked]) => [key, responses[marked] as never]));
    }
  }

  /** A task that throws would fail the whole run, and be done again. */
  async #once<Value>(name: string, work: () => Promise<Value>): Promise<Value> {
    const settle = () =>
      work().then(
        (value) => ({ value }),
        (error: Error) => (this.graph.isGraphBubbleUp(error) ? raise(error) : { failure: messageOf(error) }),
      );
    const outcome = await this.graph.task(name, settle)();
    return 'failure' in outcome ? raise(new Error(outcome.failure)) : outcome.value;
  }
}
