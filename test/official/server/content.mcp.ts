import { setTimeout as sleep } from 'node:timers/promises';
import { type ContentBlock, McpModule } from 'mcprig';

const PIXEL = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==';
const SILENCE = 'UklGRiQAAABXQVZFZm10IBAAAAABAAEAQB8AAEAfAAABAAgAZGF0YQAAAAA=';

const image: ContentBlock = { type: 'image', data: PIXEL, mimeType: 'image/png' };
const embedded = (uri: string, mimeType: string, text: string): ContentBlock => ({
  type: 'resource',
  resource: { uri, mimeType, text },
});

export default class Content extends McpModule {
  /** Returns text. */
  test_simple_text() {
    return 'This is a simple text response for testing.';
  }

  /** Returns an image. */
  test_image_content() {
    return image;
  }

  /**
   * Returns a sound.
   * @mimeType audio/wav
   */
  test_audio_content() {
    return Buffer.from(SILENCE, 'base64');
  }

  /** Returns an embedded resource. */
  test_embedded_resource() {
    return embedded('test://embedded-resource', 'text/plain', 'This is an embedded resource content.');
  }

  /** Returns several kinds of content. */
  test_multiple_content_types(): ContentBlock[] {
    const data = embedded('test://mixed-content-resource', 'application/json', '{"test":"data","value":123}');
    return [{ type: 'text', text: 'Multiple content types test:' }, image, data];
  }

  /** Always fails. */
  test_error_handling() {
    throw new Error('This tool intentionally returns an error for testing');
  }

  /** Logs three times. */
  async test_tool_with_logging() {
    for (const step of ['Tool execution started', 'Tool processing data', 'Tool execution completed']) {
      this.log(step);
      await sleep(50);
    }
    return 'Logged';
  }

  /** Logs once. */
  test_logging_tool() {
    this.log('Only for a request that sets a level');
    return 'Logged';
  }

  /** Reports progress three times. */
  async test_tool_with_progress() {
    for (const done of [0, 50, 100]) {
      this.progress(done, 100);
      await sleep(50);
    }
    return 'Done';
  }

  /** Lets the client go, and answers when it is back. */
  async test_reconnection() {
    this.releaseConnection();
    await sleep(100);
    return 'Reconnected';
  }

  /**
   * Takes a parameter that is mirrored into a header.
   * @param region Where to run {@header Region}
   */
  test_custom_header(region: string) {
    return `Ran in ${region}`;
  }

  /** Adds a tool, or removes it again. */
  test_trigger_tool_change() {
    if (!this.catalog.removeTool('test_passing'))
      this.catalog.addTool({ name: 'test_passing', description: 'Comes and goes.', run: () => 'Here' });
    return 'Changed';
  }

  /** Adds a prompt, or removes it again. */
  test_trigger_prompt_change() {
    if (!this.catalog.removePrompt('test_passing'))
      this.catalog.addPrompt({ name: 'test_passing', description: 'Comes and goes.', run: () => 'Here' });
    return 'Changed';
  }

  /**
   * A text.
   * @resource test://static-text
   */
  staticText() {
    return 'This is the content of the static text resource.';
  }

  /**
   * An image.
   * @resource test://static-binary
   * @mimeType image/png
   */
  staticBinary() {
    return Buffer.from(PIXEL, 'base64');
  }

  /**
   * Something to subscribe to.
   * @resource test://watched-resource
   */
  watched() {
    return 'Watched';
  }

  /**
   * Data by id.
   * @resource test://template/{id}/data
   */
  data(id: string) {
    return { id, templateTest: true, data: `Data for ID: ${id}` };
  }

  /**
   * A prompt with no arguments.
   * @prompt
   */
  test_simple_prompt() {
    return 'This is a simple prompt for testing.';
  }

  /**
   * A prompt with two arguments.
   * @prompt
   */
  test_prompt_with_arguments(arg1: string, arg2: string) {
    return `Prompt with arguments: arg1='${arg1}', arg2='${arg2}'`;
  }

  /**
   * A prompt that embeds a resource.
   * @prompt
   */
  test_prompt_with_embedded_resource(resourceUri: string) {
    return [
      embedded(resourceUri, 'text/plain', 'Embedded resource content for testing.'),
      'Please process the embedded resource above.',
    ];
  }

  /**
   * A prompt with an image.
   * @prompt
   */
  test_prompt_with_image() {
    return [image, 'Please analyze the image above.'];
  }
}
