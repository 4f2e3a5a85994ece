// Values that are plain strings in the schema, but have their own syntax.
import { isObject, type JsonObject, objectsIn } from '../../common/json.ts';
import { quote } from '../../common/text.ts';
import { brokenFor, type SubjectProblem } from '../rule.ts';
import { type Observation, type Outcome, type PassiveCheck, subjectOf } from './passive-check.ts';

const SCHEME = /^[a-z][a-z\d+.-]*:/i;
const OUTSIDE_URIS = /[\p{Cc} "<>\\^`{|}]/u;
const EXPRESSION = /\{[+#./;?&]?[\w%.-]+(?::\d+|\*)?(?:,[\w%.-]+(?::\d+|\*)?)*\}/g;

/** Content blocks, listed resources and the contents of resources. */
function partsOf({ body }: Observation): JsonObject[] {
  const blocks = objectsIn([...objectsIn(body.content), ...objectsIn(body.messages).map(({ content }) => content)]);
  const embedded = blocks.map(({ resource }) => resource).filter(isObject);
  return [
    blocks,
    embedded,
    ...['contents', 'resources', 'resourceTemplates'].map((key) => objectsIn(body[key])),
  ].flat();
}

const eachValue = (pick: (part: JsonObject) => unknown, isValid: (value: string) => boolean, what: string) => ({
  on: ['result'] as const,
  methods: [
    'tools/call',
    'tasks/result',
    'prompts/get',
    'resources/read',
    'resources/list',
    'resources/templates/list',
  ],
  check(observed: Observation): Outcome {
    const { request, method } = observed;
    const values = partsOf(observed).flatMap((part) => (typeof pick(part) === 'string' ? String(pick(part)) : []));
    // An invalid value that the server only echoes is the client's fault.
    const wrong = values.filter((value) => !isValid(value) && !request?.frame.includes(JSON.stringify(value)));
    const subjectProblem = (value: string): SubjectProblem =>
      method.endsWith('/list')
        ? [value, `is not ${what}`]
        : [subjectOf(observed), `returned ${quote(value)}, which is not ${what}`];
    return values.length === 0 ? undefined : (brokenFor(wrong.map(subjectProblem)) ?? true);
  },
});

const isMedia = ({ type }: JsonObject): boolean => type === 'image' || type === 'audio';

/** Encoders differ on line breaks and padding, and decoders accept both. */
function isBase64(text: string): boolean {
  const digits = text.replace(/[\r\n]/g, '').replace(/==?$/, '');
  return digits.length % 4 !== 1 && !/[^A-Za-z\d+/]/.test(digits);
}

export const CONTENT_CHECKS: PassiveCheck[] = [
  {
    id: 'content.base64',
    title: 'Images, audio and blobs are base64',
    level: 'MUST',
    spec: 'server/resources#security-considerations',
    fix: 'Send the bytes as standard base64, with no "data:" prefix.',
    ...eachValue((part) => (isMedia(part) ? part.data : part.blob), isBase64, 'base64'),
  },
  {
    id: 'content.mime-type',
    title: 'Images and audio have a valid MIME type',
    level: 'MUST',
    spec: 'server/prompts#image-content',
    fix: 'Send a full type, such as image/png.',
    ...eachValue(
      (part) => isMedia(part) && part.mimeType,
      (type) => /^[\w.+-]+\/[\w.+-]+\s*(;|$)/.test(type),
      'a MIME type',
    ),
  },
  {
    id: 'resources.uri',
    title: 'Resource URIs are valid',
    level: 'MUST',
    spec: 'server/resources#resource',
    fix: 'Give each URI a scheme, and percent-encode spaces and other special characters.',
    ...eachValue(
      ({ uri }) => uri,
      (uri) => SCHEME.test(uri) && !OUTSIDE_URIS.test(uri),
      'a valid URI (RFC 3986)',
    ),
  },
  {
    id: 'resources.template',
    title: 'Resource templates are valid URI templates',
    level: 'MUST',
    spec: 'server/resources#resource-templates',
    declared: ['resources'],
    fix: 'Write variables as {name}, {+path} or {?a,b}.',
    ...eachValue(
      ({ uriTemplate }) => uriTemplate,
      (template) => !OUTSIDE_URIS.test(template.replace(EXPRESSION, '')),
      'a valid URI template (RFC 6570)',
    ),
  },
];
