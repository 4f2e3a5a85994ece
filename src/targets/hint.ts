/** The command line adds an example with the command that was typed. */
export const TARGET_HINT =
  "Give a URL, a module file or folder, an .mcpb file, a server's name in a host's config, or a command after --.";
