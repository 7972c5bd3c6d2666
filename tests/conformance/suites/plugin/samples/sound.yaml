version: 1
key: sound
modes: [entry-point, directory]
secrets: [SOUND_API_KEY]
env: {SOUND_URL: "${upstream}"}
toolset: sound
tools: [sound_job]
skills: ["sound:jobs"]
hooks: [pre_llm_call]
context: No job is running.
recipes:
  importing it: from sound import register
upstream:
  headers: {X-Client: sound, Authorization: "${SOUND_API_KEY}"}
  replies: [{request: GET /jobs/new, json: {id: 7}}]
calls:
  - {name: refused, tool: sound_job, replies: [{status: 401}], expect: {error: HTTPError}}
  - {name: slow, tool: sound_job, replies: [{fault: hang}], expect: {error: TimeoutError}}
resumes:
  - name: a job
    steps:
      - {tool: sound_job, save: {job: id}}
      - {tool: sound_job, arguments: {id: "${job}"}, requests: [GET /jobs/7]}
events:
  file: ~/events.jsonl
  expect:
    - {hook: on_session_start, event: started}
    - {hook: "command:*", event: command, where: {command: new}}
    - {in: gateway, event: started, per_session: session}
