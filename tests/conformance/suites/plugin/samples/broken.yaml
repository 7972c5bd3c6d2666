# Only the calls named "kept" are kept.
version: 1
key: whole
modes: [directory]
env: {BROKEN_URL: "${upstream}"}
tools: [missing]
skills: ["broken:missing"]
hooks: [subagent_start]
context: A hint.
recipes:
  no register: import broken
upstream:
  headers: {X-Client: broken}
  replies: [{json: {}}]
calls:
  - {name: wrong result, tool: forgetful, expect: {jobs: 5}}
  - {name: wrong text, tool: forgetful, contains: [finished]}
  - {name: a request too many, tool: forgetful, requests: []}
  - {name: not its tool, tool: skills_list, expect: {success: true}}
  - {name: not blocked, tool: browser_navigate, arguments: {url: "about:blank"}, blocked: true}
  - {name: kept block, tool: terminal, arguments: {command: cat secrets.txt}, blocked: true, contains: [Not that]}
  - {name: kept mask, tool: terminal, arguments: {command: ls}, returns: card 4111, expect: {output: "card ####"}}
  - {name: not masked, tool: web_search, returns: {card: "5500"}, lacks: ["5500"]}
  - {name: sent thrice, tool: insistent, sent_once: [POST /jobs]}
  - {name: kept key, tool: insistent, arguments: {key: k1}, sent_once: [POST /jobs]}
resumes:
  - name: kept in memory
    steps:
      - {tool: forgetful, arguments: {start: true}, expect: {jobs: 1}}
      - {tool: forgetful, expect: {jobs: 1}}
events:
  expect:
    - {hook: on_session_end, event: ended}
    - {hook: on_session_start, event: ended}
    - {event: ended, per_session: session}
