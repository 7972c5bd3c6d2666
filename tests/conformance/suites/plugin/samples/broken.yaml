# None of these is kept.
version: 1
key: whole
modes: [directory]
env: {BROKEN_URL: "${upstream}"}
tools: [missing]
skills: ["broken:missing"]
hooks: [subagent_stop]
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
