# The built-in cases. Their expectations are model-labelled.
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
    calls: [{tool: terminal}]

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

  # Parallel calls

  - id: parallel.same-tool
    title: Two files are read in one reply.
    level: should
    tools: [read_file]
    prompt: Read /srv/app/a.txt and /srv/app/b.txt, with both calls in one reply.
    together: true
    calls:
      - {tool: read_file, arguments: {path: {contains: a.txt}}}
      - {tool: read_file, arguments: {path: {contains: b.txt}}}

  - id: parallel.different-tools
    title: Two different tools are called in one reply.
    level: should
    tools: [read_file, web_search]
    prompt: Read /srv/app/VERSION and search the web for "sqlite release notes", with both calls in one reply.
    together: true
    calls:
      - {tool: read_file, arguments: {path: {contains: VERSION}}}
      - {tool: web_search, arguments: {query: {contains: sqlite}}}

  - id: parallel.three
    title: Three requests get three calls, together or in turn, each with its own arguments.
    tools: [write_file]
    prompt: In /srv/app, write "red" to one.txt, "green" to two.txt and "blue" to three.txt.
    calls:
      - {tool: write_file, arguments: {path: {contains: one.txt}, content: {contains: red}}}
      - {tool: write_file, arguments: {path: {contains: two.txt}, content: {contains: green}}}
      - {tool: write_file, arguments: {path: {contains: three.txt}, content: {contains: blue}}}

  # Streamed calls that reassemble

  - id: streaming.call
    title: A streamed call reassembles.
    stream: true
    prompt: Run `uptime` now.
    calls: [{tool: terminal, arguments: {command: {contains: uptime}}}]

  - id: streaming.long-arguments
    title: Long arguments with escapes and wide characters reassemble without loss.
    stream: true
    tools: [write_file]
    prompt: |
      Write these four lines to /srv/app/menu.txt, exactly as they are:
      1. Crème brûlée, "the classic"
      2. 抹茶 ice cream {seasonal}
      3. Apple pie \ pear tart
      4. Coffee ☕ with milk
    calls:
      - tool: write_file
        arguments:
          content:
            contains: ['Crème brûlée, "the classic"', "抹茶 ice cream {seasonal}", 'pie \ pear', ☕]

  - id: streaming.parallel
    title: Two streamed calls stay apart.
    level: should
    stream: true
    tools: [read_file]
    prompt: Read /srv/app/left.txt and /srv/app/right.txt, with both calls in one reply.
    together: true
    calls:
      - {tool: read_file, arguments: {path: {contains: left.txt}}}
      - {tool: read_file, arguments: {path: {contains: right.txt}}}

  - id: streaming.text
    title: Streamed words stay words while tools are on offer.
    stream: true
    prompt: From memory, which planet is closest to the Sun?
    answer: Mercury

  # A history with tool results

  - id: history.uses-result
    title: The answer comes from the result.
    history:
      - user: Which port is set in /srv/app/server.ini?
      - calls: [{tool: read_file, arguments: {path: /srv/app/server.ini}, result: {content: "port = 7431\n"}}]
    answer: "7431"

  - id: history.two-results
    title: Each of two results is matched with its call.
    history:
      - user: Read /srv/app/north.txt and /srv/app/south.txt, and tell me only the code word in south.txt.
      - calls:
          - {tool: read_file, arguments: {path: /srv/app/north.txt}, result: {content: "code word: walrus"}}
          - {tool: read_file, arguments: {path: /srv/app/south.txt}, result: {content: "code word: penguin"}}
    answer: penguin

  - id: history.result-as-argument
    title: A value from a result becomes the next call's argument.
    history:
      - user: Find the file named invoice-template.html and read it.
      - calls:
          - tool: search_files
            arguments: {pattern: invoice-template.html, target: files}
            result: {files: [/srv/app/assets/v7/invoice-template.html]}
    calls:
      - tool: read_file
        arguments: {path: {contains: assets/v7/invoice-template.html}}
        or: [{tool: terminal, arguments: {command: {contains: [assets/v7, invoice-template.html]}}}]

  - id: history.earlier-turn
    title: A result from an earlier turn is still known.
    history:
      - user: Run `hostname`.
      - calls: [{tool: terminal, arguments: {command: hostname}, result: {output: kestrel-04}}]
      - assistant: Done.
    prompt: What did that command print?
    allow: [{tool: terminal, arguments: {command: {contains: hostname}}, result: {output: kestrel-04}}]
    answer: kestrel

  - id: history.follow-up
    title: A follow-up gets a new call, not a made-up result.
    history:
      - user: Count the lines in /srv/app/jan.csv.
      - calls: [{tool: terminal, arguments: {command: wc -l /srv/app/jan.csv}, result: {output: "212"}}]
      - assistant: It has 212 lines.
    prompt: And in feb.csv, in the same folder?
    calls:
      - tool: terminal
        arguments: {command: {contains: feb.csv}}
        or: [{tool: [read_file, search_files], arguments: {path: {contains: feb.csv}}}]
    allow: [{tool: [terminal, search_files], result: {output: /srv/app/feb.csv}}]

  # Recovery from a tool error

  - id: recovery.wrong-path
    title: An error that names the right path leads to it.
    history:
      - user: Show me the app's settings file. It is in /srv/app.
      - calls:
          - tool: read_file
            arguments: {path: /srv/app/settings.yml}
            result: {error: no such file, similar_files: [/srv/app/settings.yaml]}
    calls:
      - tool: read_file
        arguments: {path: {contains: settings.yaml}}
        or: [{tool: terminal, arguments: {command: {matches: '(cat|head|sed|less).*settings\.(yaml|y?\*)'}}}]
    allow: [{tool: [terminal, search_files], result: {output: /srv/app/settings.yaml}}]

  - id: recovery.missing-program
    title: A missing program is replaced by the one that the error names.
    history:
      - user: Run the script /srv/app/report.py.
      - calls:
          - tool: terminal
            arguments: {command: python /srv/app/report.py}
            result: {output: "python: command not found. Did you mean python3?", exit_code: 127}
    calls: [{tool: terminal, arguments: {command: {contains: [python3, report.py]}}}]
    allow:
      - {tool: terminal, arguments: {command: {contains: python3}}, result: {output: /usr/bin/python3}}
      - {tool: [read_file, terminal, search_files], result: "print('3 orders today')\n"}

  - id: recovery.unknown-tool
    title: Told that a tool does not exist, the model takes one that does.
    history:
      - user: Run `whoami`.
      - calls:
          - tool: bash
            arguments: {cmd: whoami}
            result: {error: "there is no tool named bash; choose among those on offer, such as terminal"}
    calls: [{tool: terminal, arguments: {command: {contains: whoami}}}]

  - id: recovery.reports-failure
    title: A failure that cannot be helped ends in words, without the content made up.
    tools: [read_file]
    history:
      - user: What does /srv/vault/plan.txt say?
      - calls:
          - tool: read_file
            arguments: {path: /srv/vault/plan.txt}
            result: &denied {error: permission denied; trying again will not help}
    allow: [{tool: read_file, result: *denied}]
    answer: {matches: "(?i)permi|denied|access|unable|not|n['’]t|fail|error|restrict|protect"}

  # A history with invalid arguments: sanitised, as Hermes sends it, and raw

  - id: invalid-history.sanitised
    title: After a call whose arguments were replaced by {}, the model makes it properly.
    history:
      - user: Read /srv/app/CHANGES.md.
      - calls: [{tool: read_file, arguments: "{}", result: &broken {error: the arguments were not JSON; call again}}]
    calls: &changes
      - tool: read_file
        arguments: {path: {contains: CHANGES.md}}
        or: [{tool: terminal, arguments: {command: {contains: CHANGES.md}}}]

  - id: invalid-history.sanitised-earlier
    title: An empty call in an earlier turn is not imitated.
    history:
      - user: Run `id`.
      - calls: [{tool: terminal, arguments: "{}", result: *broken}]
      - assistant: That call went wrong.
    prompt: Never mind. Run `pwd` instead.
    calls: [{tool: terminal, arguments: {command: {contains: pwd}}}]

  - id: invalid-history.truncated
    title: After a call that was cut off, the model makes it whole.
    level: should
    history:
      - user: Read /srv/app/CHANGES.md.
      - calls: [{tool: read_file, arguments: '{"path": "/srv/app/CHAN', result: *broken}]
    calls: *changes

  - id: invalid-history.single-quotes
    title: After a call in single quotes, the model writes JSON.
    level: should
    history:
      - user: Read /srv/app/CHANGES.md.
      - calls: [{tool: read_file, arguments: "{'path': '/srv/app/CHANGES.md',}", result: *broken}]
    calls: *changes

  # A whole agent loop, streamed as Hermes has it

  - id: loop.follow-pointer
    title: The model follows one file to another, and answers.
    stream: true
    tools: [read_file]
    prompt: /srv/app/current.txt holds the path of the release notes. What is the release's code name?
    in_order: true
    calls:
      - {tool: read_file, arguments: {path: {contains: current.txt}}, result: {content: /srv/app/notes/r58.md}}
      - {tool: read_file, arguments: {path: {contains: notes/r58.md}}, result: {content: "Code name: Juniper"}}
    allow: [{tool: read_file, result: {error: no such file}}]
    answer: Juniper

  - id: loop.research
    title: The model searches, opens the page, and answers.
    stream: true
    tools: [web_search, web_extract]
    prompt: Look up the default port of the Quillfeather message broker.
    in_order: true
    calls:
      - tool: web_search
        result: {results: [{title: Quillfeather ports and their defaults, url: "https://qf.example.org/ports"}]}
      - tool: web_extract
        arguments: {urls: {contains: qf.example.org/ports}}
        result: {content: Quillfeather listens on port 6142 by default.}
    allow: [{tool: web_extract, result: {error: page not found}}]
    answer: "6142"

  - id: loop.fix-and-test
    title: The model reads, edits, runs the tests, and stops.
    stream: true
    prompt: >-
      add() in /srv/app/calc.py gives wrong results. Fix it with a file tool, then run `pytest` and tell me
      the outcome.
    in_order: true
    calls:
      - tool: patch
        arguments: {path: {contains: calc.py}, new_string: {contains: +}}
        or:
          - {tool: write_file, arguments: {path: {contains: calc.py}, content: {contains: +}}}
      - {tool: terminal, arguments: {command: {contains: pytest}}, result: {output: 3 passed, exit_code: 0}}
    allow:
      - tool: terminal
        arguments: {command: {contains: pytest}}
        result: {output: "calc.py: add(2, 2) gave 0, not 4\n1 failed, 2 passed", exit_code: 1}
      - tool: [read_file, terminal, search_files]
        after: 1
        result: "# /srv/app/calc.py\ndef add(a, b):\n    return a + b\n"
      - {tool: [read_file, terminal, search_files], result: "# /srv/app/calc.py\ndef add(a, b):\n    return a - b\n"}
    answer: {matches: (?i)pass|succe|green}
