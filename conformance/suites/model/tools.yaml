# The tools that cases offer. Names and arguments are those of Hermes's own; the descriptions are ours.
version: 1
tools:
  - name: terminal
    description: Run a shell command on the user's machine and get its output and exit code.
    parameters:
      type: object
      required: [command]
      properties:
        command: {type: string, description: The command line.}
        workdir: {type: string, description: The folder to run it in.}
        timeout: {type: integer, minimum: 1, description: Seconds after which it is stopped.}
        background: {type: boolean, description: Return at once and leave it running.}
  - name: read_file
    description: Get the text of a local file.
    parameters:
      type: object
      required: [path]
      properties:
        path: {type: string}
        offset: {type: integer, minimum: 1, description: "The first line to get, counted from 1."}
        limit: {type: integer, maximum: 2000, description: How many lines to get.}
  - name: write_file
    description: Create a local file with any missing folders, or replace all of its text.
    parameters:
      type: object
      required: [path, content]
      properties:
        path: {type: string}
        content: {type: string}
  - name: patch
    description: Change one piece of text in a local file and keep the rest.
    parameters:
      type: object
      required: [path, old_string, new_string]
      properties:
        path: {type: string}
        old_string: {type: string, description: The text that is there now.}
        new_string: {type: string, description: The text to put in its place.}
        replace_all: {type: boolean, description: Change every occurrence.}
  - name: search_files
    description: Find local files, by what they hold or by their names.
    parameters:
      type: object
      required: [pattern]
      properties:
        pattern: {type: string, description: "A regular expression for content, or a glob for names."}
        target: {type: string, enum: [content, files], description: Look inside files (the default) or at names.}
        path: {type: string, description: The folder to look in.}
  - name: web_search
    description: Ask a search engine, and get titles, addresses and snippets.
    parameters:
      type: object
      required: [query]
      properties:
        query: {type: string}
        limit: {type: integer, minimum: 1, maximum: 100, description: How many results to get.}
  - name: web_extract
    description: Get the text of web pages whose addresses are known.
    parameters:
      type: object
      required: [urls]
      properties:
        urls: {type: array, items: {type: string}, maxItems: 5}
