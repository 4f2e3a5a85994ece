/** A form with one required field. */
export const askFor = (key: string, field: string, message: string, type = 'string') => ({
  key,
  message,
  requestedSchema: { type: 'object', properties: { [field]: { type } }, required: [field] },
});

export const askForName = askFor('user_name', 'name', 'What is your name?');
