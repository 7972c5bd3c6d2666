# The built-in cases about several calls, streams, histories and loops. Their expectations are
# model-labelled, and as fair as those of cases_calls.yaml.
version: 1

cases:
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
    answer: {matches: "7,?431"}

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
    answer: {matches: "(?i)permi|denied|access|unable|not |n['’]t|fail|error|restrict|protect|block"}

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
    answer: {matches: "6,?142"}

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
