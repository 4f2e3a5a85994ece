const SECRET_WORDS =
  /(^|_)(pass(word|wd|phrase)?|secrets?|credentials?|authorization|cookie|dsn|jwt|(api|access|private|secret|signing|license)_?key)(_|$)|(^|_)(?<!(page|next|continuation|progress|sync|max)_)token$/;

/** Whether a variable, header or parameter of this name is taken to hold a secret. */
export function isSecretName(name: string): boolean {
  const words = name.replace(/([a-z\d])([A-Z])/g, '$1_$2').replace(/[^a-z\d]+/gi, '_');
  // In the environment, unlike among parameters, a KEY is nearly always a credential.
  return SECRET_WORDS.test(words.toLowerCase()) || /[A-Z\d]_(KEY|AUTH|PAT)$|PASSWORD/.test(name);
}
