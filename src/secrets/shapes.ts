export const TOKEN_SHAPES = new RegExp(
  [
    /(?<=\b(?:[Bb]earer|Basic) )(?=[a-z]{0,15}[A-Z\d._~+/-])[\w.~+/-]{12,}=*/,
    /(?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*/,
    /\b(?:sk-|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|npm_|AIza)[\w-]{16,}/,
    /\bAKIA[A-Z\d]{16}\b/,
    /(?<=:\/\/[^\s:/@]{0,128}:)[^\s/"]{1,256}(?=@)/,
    /(?<=[?&](?:(?:access_|refresh_|id_)?token|api_?key|apiKey|key|(?:client_)?secret|password)=)[^\s&"'#]+/,
  ]
    .map((shape) => shape.source)
    .join('|'),
  'g',
);
