import { Status } from '../failure.js';
import { printResource } from '../output/content.js';
import { prepareFolder } from '../output/save.js';
import type { Run } from '../run.js';
import { serverOfResource, withSuggestion } from '../servers/resource-server.js';
import { questionHandlers } from '../terminal/questions.js';

export async function read(run: Run): Promise<number> {
  const [uri = ''] = run.operands;
  const connection = run.connect(await run.target(), questionHandlers());
  const server = await serverOfResource(connection, uri);
  prepareFolder(run.options.save);
  const reading = connection.hub.promises.readResource({ uri, server }, connection.patiently(server));
  printResource(await reading.catch(withSuggestion(connection, uri)), run.options);
  return Status.ok;
}
