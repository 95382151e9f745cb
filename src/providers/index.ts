export { fromAnthropicCall, toAnthropicResult, toAnthropicTools } from './anthropic.js';
export { fromGeminiCall, toGeminiResult, toGeminiTools } from './gemini.js';
export {
  fromOpenAIChatCall,
  fromOpenAIResponsesCall,
  toOpenAIChatResult,
  toOpenAIChatTools,
  toOpenAIResponsesResult,
  toOpenAIResponsesTools,
} from './openai.js';
