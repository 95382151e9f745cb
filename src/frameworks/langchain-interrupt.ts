// LangGraph runs a node from its start when a run is resumed. What a `task` has returned is in the checkpoint, and is
// not done again: so each request is a task, and the one that the person saw is the one that gets the answer.
import { configError } from '../protocol/errors.js';
import { isInputRequired } from '../protocol/methods.js';
import type { CallToolResult, InputRequiredResult, InputResponseParams } from '../protocol/types.js';
import { fieldsOf, mapValues, messageOf, noop, raise } from '../support/objects.js';

type Send = (resume: InputResponseParams) => Promise<CallToolResult>;

/** One tool call's place among the tasks of its node. */
export interface PausableCall {
  run(send: Send): Promise<CallToolResult>;
  /** For a call that has come to no `run`. */
  release(): void;
}

/** Takes the place for a call. Tasks are told apart by their order, so it is called before anything is awaited. */
export type Reserve = () => PausableCall;

/** Only those who ask for interrupts need to have the package. */
export async function loadInterrupts(): Promise<Reserve> {
  const { getConfig, interrupt, isGraphBubbleUp, task } = await import('@langchain/langgraph');

  /** A task that throws would fail the whole run, and be done again. */
  async function once<Value>(name: string, work: () => Promise<Value>): Promise<Value> {
    const settle = () =>
      work().then(
        (value) => ({ value }),
        (error: Error) => (isGraphBubbleUp(error) ? raise(error) : { failure: messageOf(error) }),
      );
    const outcome = await task(name, settle)();
    return 'failure' in outcome ? raise(new Error(outcome.failure)) : outcome.value;
  }

  async function converse(send: Send): Promise<CallToolResult> {
    for (let resume: InputResponseParams = {}; ;) {
      const { result, mark } = await once('mcp_request', async () => ({
        result: await send(resume),
        mark: crypto.randomUUID().slice(0, 8),
      }));
      if (!isInputRequired(result)) return result;
      resume = { inputResponses: ask(result, mark), requestState: result.requestState };
    }
  }

  /**
   * LangGraph gives a `resume` to every interrupt of the step, also to one that nobody has seen yet. So the keys get a
   * mark that no other request has, and the run pauses again until they are answered.
   */
  function ask({ inputRequests }: InputRequiredResult, mark: string): InputResponseParams['inputResponses'] {
    const marked = (key: string) => `${key}@${mark}`;
    const shown = Object.fromEntries(Object.entries(inputRequests).map(([key, request]) => [marked(key), request]));
    for (;;) {
      const given = fieldsOf(interrupt({ inputRequests: shown }));
      const responses = mapValues(inputRequests, (_request, key) => given[marked(key)] as never);
      if (Object.values(responses).every(Boolean)) return responses;
    }
  }

  return () => {
    if (getConfig()?.configurable?.thread_id == null) {
      const message = "elicitation: 'interrupt' needs a LangGraph run with a checkpointer and a thread_id";
      return { run: () => Promise.reject(configError(message)), release: noop };
    }
    let begin: (send?: Send) => void;
    const begun = new Promise<Send | undefined>((resolve) => (begin = resolve));
    const outcome = once('mcp_call', () => begun.then((send) => send && converse(send)));
    outcome.catch(noop);
    const run = (send: Send) => {
      begin(send);
      return outcome as Promise<CallToolResult>;
    };
    return { run, release: () => begin() };
  };
}
