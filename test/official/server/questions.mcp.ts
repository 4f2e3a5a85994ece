import { McpModule } from 'mcprig';
import { askFor, askForName } from './forms.ts';

const askToGoOn = askFor('confirm', 'ok', 'Please confirm', 'boolean');
const options = ['option1', 'option2', 'option3'];
const titled = (noun: string) =>
  ['First', 'Second', 'Third'].map((nth, index) => ({ const: `value${index + 1}`, title: `${nth} ${noun}` }));

export default class Questions extends McpModule {
  /** Asks the client's model. */
  async test_sampling(prompt: string) {
    return `LLM response: ${await this.sample({ prompt, maxTokens: 100 })}`;
  }

  /** Needs sampling. */
  test_missing_capability() {
    return this.sample('Say something.');
  }

  /** Asks for a name and an address. */
  test_elicitation(message: string) {
    const properties = {
      username: { type: 'string', description: "User's response" },
      email: { type: 'string', description: "User's email address" },
    };
    return this.#report(message, properties, ['username', 'email']);
  }

  /** Asks with a default for every kind of field. */
  test_elicitation_sep1034_defaults() {
    return this.#report('Check these details', {
      name: { type: 'string', default: 'John Doe' },
      age: { type: 'integer', default: 30 },
      score: { type: 'number', default: 95.5 },
      status: { type: 'string', enum: ['active', 'inactive', 'pending'], default: 'active' },
      verified: { type: 'boolean', default: true },
    });
  }

  /** Asks with every kind of choice. */
  test_elicitation_sep1330_enums() {
    return this.#report('Choose', {
      untitledSingle: { type: 'string', enum: options },
      titledSingle: { type: 'string', oneOf: titled('Option') },
      legacyEnum: {
        type: 'string',
        enum: ['opt1', 'opt2', 'opt3'],
        enumNames: ['Option One', 'Option Two', 'Option Three'],
      },
      untitledMulti: { type: 'array', items: { type: 'string', enum: options } },
      titledMulti: { type: 'array', items: { anyOf: titled('Choice') } },
    });
  }

  /** Reports progress, and then asks. */
  test_streaming_elicitation() {
    this.progress(0.5);
    return this.test_input_required_result_elicitation();
  }

  /**
   * Asks for a name.
   * @readOnly
   */
  async test_input_required_result_elicitation() {
    return `Hello, ${(await this.elicit(askForName)).content?.name}!`;
  }

  /** Asks the client's model. */
  test_input_required_result_sampling() {
    return this.sample({ key: 'capital_question', prompt: 'What is the capital of France?', maxTokens: 100 });
  }

  /** Asks for the client's roots. */
  async test_input_required_result_list_roots() {
    return `Roots: ${(await this.roots({ key: 'client_roots' })).map(({ uri }) => uri).join(', ')}`;
  }

  /**
   * Goes on only with the state that it handed out.
   * @resumable
   */
  async test_input_required_result_request_state() {
    return `state-ok: ${(await this.elicit(askToGoOn)).action}`;
  }

  /** Is held while it waits. */
  test_input_required_result_tampered_state() {
    return this.test_input_required_result_request_state();
  }

  /** Asks three things at once. */
  async test_input_required_result_multiple_inputs() {
    const greeting = this.sample({ key: 'greeting', prompt: 'Generate a greeting', maxTokens: 50 });
    return JSON.stringify(await Promise.all([this.elicit(askForName), greeting, this.roots({ key: 'client_roots' })]));
  }

  /**
   * Asks in two rounds.
   * @idempotent
   */
  async test_input_required_result_multi_round() {
    const first = await this.elicit(askFor('step1', 'name', 'Step 1: What is your name?'));
    const second = await this.elicit(askFor('step2', 'color', 'Step 2: What is your favorite color?'));
    return `${first.content?.name} likes ${second.content?.color}`;
  }

  /** Asks only what the client can be asked. */
  async test_input_required_result_capabilities() {
    const { elicitation, sampling } = this.clientCapabilities;
    return JSON.stringify(
      await Promise.all([elicitation && this.elicit(askForName), sampling && this.sample('Say something.')]),
    );
  }

  /**
   * A prompt that asks first.
   * @prompt
   */
  async test_input_required_result_prompt() {
    const { content } = await this.elicit(askFor('user_context', 'context', 'What context should the prompt use?'));
    return `Use this context: ${content?.context}`;
  }

  async #report(message: string, properties: Record<string, unknown>, required?: string[]) {
    const { action, content } = await this.elicit({
      message,
      requestedSchema: { type: 'object', properties, required },
    });
    return `Elicitation completed: action=${action}, content=${JSON.stringify(content)}`;
  }
}
