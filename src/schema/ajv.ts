// Built into a file of its own. Loading Ajv file by file would hold up a first call.
import { Ajv } from 'ajv';
import { Ajv2019 } from 'ajv/dist/2019.js';
import { Ajv2020 } from 'ajv/dist/2020.js';
import standaloneModule from 'ajv/dist/standalone/index.js';
import formatsModule from 'ajv-formats';

export { _, str } from 'ajv';
export const standalone = standaloneModule.default;
export const addFormats = formatsModule.default;

export const BUILDS = { '2020': Ajv2020, '2019': Ajv2019, ajv: Ajv };
