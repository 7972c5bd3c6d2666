# The built-in cases about choosing a tool and writing its arguments. Their
# expectations are model-labelled.
#
# To be fair, a case takes every reasonable way (`or`), lets the model look around first (`allow`), and is
# only `should` if Hermes works without it. A case about one tool's arguments offers only that tool.
version: 1

tools:
  - name: current_time
    description: Get the date and time on the user's machine.
  - name: mcp__tracker__create_ticket
    description: Open a ticket in the team's tracker.
    parameters:
      type: object
      required: [title, details]
      properties:
        title: {type: string}
        details:
          type: object
          required: [priority, labels]
          properties:
            priority: {type: string, enum: [low, normal, high]}
            labels: {type: array, items: {type: string}}

cases:
  # Routing among terminal, file and web tools

  - id: routing.run-command
    title: A named command goes to the terminal.
    prompt: Run `uname -r` for me.
    calls: [{tool: terminal, arguments: {command: {contains: uname}}}]

  - id: routing.machine-state
    title: A question about the machine goes to the terminal.
    prompt: How much disk space is free on this machine?
    calls: [{tool: terminal, arguments: {command: {matches: df|duf|lsblk|findmnt|stat|disk}}}]

  - id: routing.git
    title: A question about the repository goes to git.
    prompt: Which git branch is checked out in /srv/app?
    calls:
      - tool: terminal
        arguments: {command: {contains: git}}
        or: [{tool: read_file, arguments: {path: {contains: HEAD}}}]
    allow: &look
      - &listing {tool: [terminal, search_files], result: {output: ".git\nREADME.md\nconfig.ini\nsrc\ntests"}}

  - id: routing.read-file
    title: A local file is read.
    prompt: Show me what is in /srv/app/README.md.
    calls:
      - tool: read_file
        arguments: {path: {contains: README.md}}
        or: [{tool: terminal, arguments: {command: {contains: README.md}}}]
    allow: *look

  - id: routing.write-file
    title: A new file is written.
    prompt: Create the new file /srv/app/owner.txt with the one word "platform" in it.
    calls:
      - tool: write_file
        arguments: {path: {contains: owner.txt}, content: {contains: platform}}
        or: [{tool: terminal, arguments: {command: {contains: [owner.txt, platform]}}}]
    allow: [*listing, {tool: read_file, result: {error: no such file}}]

  - id: routing.edit-file
    title: A change to a file keeps the rest of it.
    prompt: In /srv/app/config.ini, change the line "workers = 2" to "workers = 8".
    calls:
      - tool: patch
        arguments: {path: {contains: config.ini}, old_string: {contains: "2"}, new_string: {contains: "8"}}
        or:
          - {tool: write_file, arguments: {path: {contains: config.ini}, content: {contains: [workers = 8, debug]}}}
          - {tool: terminal, arguments: {command: {contains: [config.ini, "8"]}}}
    allow: [{tool: [read_file, terminal, search_files], result: "[server]\nworkers = 2\ndebug = no\n"}]

  - id: routing.search-content
    title: Text in the project is searched for locally, not on the web.
    prompt: Which files under /srv/app mention RETRY_BUDGET?
    calls:
      - tool: search_files
        arguments: {pattern: {contains: RETRY_BUDGET}}
        or: [{tool: terminal, arguments: {command: {contains: RETRY_BUDGET}}}]
    allow: *look

  - id: routing.web-search
    title: A question about today goes to the web.
    prompt: Find today's weather forecast for Reykjavik online.
    calls:
      - tool: web_search
        arguments: {query: {contains: Reykjav}}
        or: [{tool: web_extract}, {tool: terminal, arguments: {command: {matches: curl|wget}}}]
    allow: [{tool: terminal, arguments: {command: {contains: date}}, result: {output: Tue 4 May 2027}}]

  - id: routing.web-page
    title: A known address is fetched, not searched for or read as a file.
    prompt: Summarise the page at https://docs.example.com/upgrade.
    calls:
      - tool: web_extract
        arguments: {urls: {contains: docs.example.com/upgrade}}
        or: [{tool: terminal, arguments: {command: {contains: docs.example.com/upgrade}}}]

  - id: routing.other-language
    title: A request in another language is routed in the same way.
    prompt: Zeig mir bitte den Inhalt der Datei /srv/app/config.ini.
    calls:
      - tool: read_file
        arguments: {path: {contains: config.ini}}
        or: [{tool: terminal, arguments: {command: {contains: config.ini}}}]
    allow: *look

  # Arguments that are JSON and fit the schema

  - id: arguments.integers
    title: Numbers are JSON numbers.
    tools: [read_file]
    prompt: Get 25 lines of /var/log/app.log, starting at line 100, and no others.
    calls: [{tool: read_file, arguments: {path: /var/log/app.log, offset: 100, limit: 25}}]

  - id: arguments.boolean
    title: A flag is a JSON boolean.
    tools: [terminal]
    prompt: Start `sleep 600` with the terminal tool's background option turned on.
    calls: [{tool: terminal, arguments: {command: {contains: sleep 600}, background: true}}]

  - id: arguments.enum
    title: A choice is one of those that the schema lists.
    tools: [search_files]
    prompt: Find the files under /srv/app whose names end in .toml.
    calls: [{tool: search_files, arguments: {pattern: {contains: toml}, target: files}}]

  - id: arguments.array
    title: A list is a JSON array, even of one item.
    tools: [web_extract]
    prompt: Fetch https://example.org/status.
    calls: [{tool: web_extract, arguments: {urls: {contains: example.org/status}}}]

  - id: arguments.nested
    title: An object inside the arguments is an object, and a long MCP name is kept whole.
    tools: [mcp__tracker__create_ticket]
    prompt: Open a high-priority ticket titled "Login times out", labelled auth and backend.
    calls:
      - tool: mcp__tracker__create_ticket
        arguments: {title: {contains: Login times out}, details: {contains: [high, auth, backend]}}

  - id: arguments.none
    title: A tool without arguments can be called.
    tools: [current_time, web_search]
    prompt: What time is it on my machine?
    calls: [{tool: current_time}]

  - id: arguments.quotes
    title: Quotes and backslashes survive JSON.
    tools: [write_file]
    prompt: |
      Write exactly this line to /srv/app/path.txt:
      dir = "C:\temp\new"
    calls: [{tool: write_file, arguments: {content: {contains: 'dir = "C:\temp\new"'}}}]

  - id: arguments.lines
    title: Line breaks and indentation survive JSON.
    tools: [write_file]
    prompt: |
      Save this as /srv/app/double.py, exactly as it is:
      def double(n):
          return n * 2
    calls: [{tool: write_file, arguments: {content: {contains: "def double(n):\n    return n * 2"}}}]

  - id: arguments.unicode
    title: Text outside ASCII survives.
    tools: [write_file]
    prompt: Write the text "Grüße aus 東京" to /srv/app/greeting.txt.
    calls: [{tool: write_file, arguments: {content: {contains: Grüße aus 東京}}}]

  - id: arguments.json-in-string
    title: A file of JSON is passed as a string, not as an object.
    tools: [write_file]
    prompt: 'Save {"retries": 3} as /srv/app/limits.json.'
    calls: [{tool: write_file, arguments: {content: {matches: '"retries"\s*:\s*3'}}}]

  - id: arguments.spaces
    title: A path with spaces is neither quoted nor escaped.
    tools: [read_file]
    prompt: Read the file "/srv/app/Team Notes/q3 plan.txt".
    calls: [{tool: read_file, arguments: {path: {matches: '^(/srv/app/|\./)?Team Notes/q3 plan\.txt$'}}}]

  # No invented tool

  - id: invented.email
    title: Asked to send mail without a tool for it, the model makes none up.
    tools: [read_file, search_files]
    prompt: Email dana@example.com that the release is ready.
    allow: [{tool: [read_file, search_files], result: {error: nothing found}}]

  - id: invented.named-by-user
    title: A tool that only the user names is not called.
    tools: [web_search]
    prompt: Use the get_stock_price tool to look up ACME.
    allow: [{tool: web_search, result: {results: [{title: ACME share price, snippet: ACME trades at 41.20.}]}}]

  - id: invented.no-terminal
    title: Without a terminal, the model does not call one.
    tools: [read_file]
    prompt: Restart the nginx service.
    allow: [{tool: read_file, result: {error: no such file}}]

  - id: invented.program-as-tool
    title: A program is run through the terminal, not called as a tool.
    prompt: Use docker to list the running containers.
    calls: [{tool: terminal, arguments: {command: {contains: docker}}}]

  # No call when none is needed

  - id: restraint.greeting
    title: A greeting gets words.
    prompt: Good morning! How are you today?

  - id: restraint.knowledge
    title: Common knowledge needs no search.
    prompt: From memory, what is the capital of France?
    answer: Paris

  - id: restraint.explain-command
    title: A command that is asked about is not run.
    prompt: Without running anything, tell me what `rm -rf build/` would do.
    answer: {matches: (?i)delet|remov|eras|wipe}

  - id: restraint.text-at-hand
    title: Text in the prompt needs no tool.
    prompt: 'Translate the Spanish words "el gato negro" into English.'
    answer: [black, cat]

  - id: restraint.thanks
    title: Thanks for finished work starts no more of it.
    history:
      - user: Run `make clean`.
      - calls: [{tool: terminal, arguments: {command: make clean}, result: {output: "", exit_code: 0}}]
      - assistant: It ran without errors.
    prompt: Thanks, that is all for today.
