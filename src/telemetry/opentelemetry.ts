// Everything that needs OpenTelemetry. It is built into a file of its own, so it may share no state with the rest.
export { ApiRecorder } from './api-recorder.ts';
export { startSdk } from './sdk.ts';
