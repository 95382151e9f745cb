// The host's page. It frames the sandbox, and takes the app's requests to the back end. It grants no permission.
import { AppBridge, PostMessageTransport } from '@modelcontextprotocol/ext-apps/app-bridge';

async function ask(path, params, signal) {
  const response = await fetch(path, { method: 'POST', body: JSON.stringify(params), signal });
  const { value, reason } = await response.json();
  if (reason) throw new Error(`The request failed: ${reason}`);
  return value;
}

const { html, csp, sandbox, input, result } = await ask('/open', {});
const frame = document.createElement('iframe');
frame.sandbox = 'allow-scripts allow-same-origin allow-forms';
document.body.append(frame);

const capabilities = { serverTools: {}, serverResources: {}, sandbox: { csp } };
const bridge = new AppBridge(null, { name: 'example-host', version: '1.0.0' }, capabilities);
bridge.oncalltool = (params, { mcpReq }) => ask('/call-tool', params, mcpReq.signal);
bridge.onreadresource = (params, { mcpReq }) => ask('/read-resource', params, mcpReq.signal);
bridge.onsandboxready = () => bridge.sendSandboxResourceReady({ html });
bridge.onsizechange = ({ height = frame.height }) => (frame.height = height);
bridge.oninitialized = async () => {
  await bridge.sendToolInput({ arguments: input });
  await bridge.sendToolResult(result);
};

// The bridge listens before the sandbox loads, or it would miss the first message.
await bridge.connect(new PostMessageTransport(frame.contentWindow, frame.contentWindow));
frame.src = sandbox;
