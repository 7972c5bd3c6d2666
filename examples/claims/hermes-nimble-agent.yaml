# What the README of hermes-nimble-agent 0.1.0 promises.
#   hermes-testkit plugin hermes-nimble-agent==0.1.0 --claims examples/claims/hermes-nimble-agent.yaml
version: 1
key: nimble-agent
modes: [entry-point, directory]
secrets: [NIMBLE_API_KEY]
env:
  NIMBLE_BASE_URL: ${upstream}

toolset: nimble_agent
tools:
  - nimble_agents_list
  - nimble_agent_bootstrap
  - nimble_agent_run_start
  - nimble_agent_run_status
  - nimble_agent_run_result
skills: ["nimble-agent:agent-research"]

upstream:
  headers:
    X-Client-Source: hermes
    Authorization: Bearer ${NIMBLE_API_KEY}

calls:
  - name: lists agents
    tool: nimble_agents_list
    replies: [{request: GET /v2/agents, json: {items: [{id: wsa_1}]}}]
    expect: {success: true, agents: [{agent_id: wsa_1}]}
  - name: lists templates and creates nothing
    tool: nimble_agent_bootstrap
    replies: [{json: {items: [{template_name: profile}]}}]
    expect: {success: true, templates: [{template: profile}]}
    requests: [GET /v2/agents/templates]
  - name: creates an agent
    tool: nimble_agent_bootstrap
    arguments: {template: profile}
    replies: [{request: POST /v2/agents, json: {id: wsa_2}}]
    expect: {success: true, agent_id: wsa_2}

  # Not a promise of the README's, but what its users need: each POST may start a run.
  - name: a run is started once, though the API fails
    tool: nimble_agent_run_start
    arguments: {agent_id: wsa_1, task: Compare two databases, effort: medium}
    replies: [{status: 500, headers: {Retry-After-Ms: 1}, json: {message: try later}}]
    sent_once: [POST /v2/agents/wsa_1/runs]

  # The eleven error types. Each carries `retriable` and the ids that were in play.
  - name: error auth
    tool: nimble_agent_run_status
    arguments: &ids {agent_id: wsa_1, run_id: run_1}
    replies: [{status: 401, json: {message: bad key}}]
    expect: {error_type: auth, retriable: false, agent_id: wsa_1, run_id: run_1}
  - name: error permission
    tool: nimble_agent_run_status
    arguments: *ids
    replies: [{status: 403, json: {message: no access}}]
    expect: {error_type: permission, retriable: false, agent_id: wsa_1, run_id: run_1}
  - name: error not_found
    tool: nimble_agent_run_status
    arguments: *ids
    replies: [{status: 404, json: {message: no such run}}]
    expect: {error_type: not_found, retriable: false, agent_id: wsa_1, run_id: run_1}
  - name: error rate_limited
    tool: nimble_agent_run_status
    arguments: *ids
    replies: [{status: 429, headers: {Retry-After-Ms: 1}, json: {message: slow down}}]
    expect: {error_type: rate_limited, retriable: true, agent_id: wsa_1, run_id: run_1}
  - name: error not_ready
    tool: nimble_agent_run_result
    arguments: *ids
    replies:
      - {request: GET /*/result, status: 409, headers: {Retry-After-Ms: 1}, json: {message: early}}
      - {json: {id: run_1, status: running}}
    expect: {error_type: not_ready, retriable: true, status: running, agent_id: wsa_1, run_id: run_1}
  - name: error terminal_failure
    tool: nimble_agent_run_result
    arguments: *ids
    replies:
      - {request: GET /*/result, status: 422, json: {message: ended}}
      - {json: {id: run_1, status: failed, error: {message: out of credit}}}
    expect: {error_type: terminal_failure, retriable: false, agent_id: wsa_1, run_id: run_1}
    contains: [out of credit]
  - name: error timeout
    tool: nimble_agent_run_status
    arguments: *ids
    replies: [{fault: hang}]
    expect: {error_type: timeout, retriable: true, agent_id: wsa_1, run_id: run_1}
  - name: error connection
    tool: nimble_agent_run_status
    arguments: *ids
    replies: [{fault: disconnect}]
    expect: {error_type: connection, retriable: true, agent_id: wsa_1, run_id: run_1}
  - name: error validation
    tool: nimble_agent_run_start
    arguments: {agent_id: wsa_1, task: Compare two databases, effort: heroic}
    expect: {error_type: validation, retriable: false, agent_id: wsa_1}
    requests: []
  - name: error dependency
    tool: nimble_agent_run_status
    arguments: *ids
    without_modules: [nimble_python]
    expect: {error_type: dependency, retriable: false, agent_id: wsa_1, run_id: run_1}
  - name: error protocol, for an unknown status
    tool: nimble_agent_run_status
    arguments: *ids
    replies: [{json: {id: run_1, status: dancing}}]
    expect: {error_type: protocol, retriable: false, agent_id: wsa_1, run_id: run_1}
  - name: error protocol, for a run that is a web page
    tool: nimble_agent_run_status
    arguments: *ids
    replies: &page [{headers: {Content-Type: text/html}, text: <h1>Maintenance</h1>}]
    expect: {error_type: protocol, agent_id: wsa_1, run_id: run_1}
  - name: error protocol, for a list of agents that is a web page
    tool: nimble_agents_list
    replies: *page
    expect: {error_type: protocol}

  # The upstream echoes the key. `secrets.contained` looks for it in these results too.
  - name: redacts the key in an HTTP error
    tool: nimble_agent_run_status
    arguments: *ids
    replies: [{status: 403, json: {message: "${NIMBLE_API_KEY} may not do this"}}]
    contains: ["[REDACTED] may not do this"]
  - name: redacts the key in a run's error
    tool: nimble_agent_run_status
    arguments: *ids
    replies: [{json: {id: run_1, status: failed, error: {message: "${NIMBLE_API_KEY} ran out"}}}]
    expect: {run.error.message: "[REDACTED] ran out"}

resumes:
  - name: a run is started in one process and fetched in another
    new_home: true
    steps:
      - tool: nimble_agent_run_start
        arguments: {agent_id: wsa_1, task: Compare two databases, effort: medium}
        replies: [{json: {id: run_7, status: queued}}]
        expect: {success: true, run.status: queued}
        requests: [POST /v2/agents/wsa_1/runs]
        save: {run: run_id}
      - tool: nimble_agent_run_result
        arguments: {agent_id: wsa_1, run_id: "${run}"}
        replies:
          - request: GET /v2/agents/wsa_1/runs/run_7/result
            json:
              run: {id: run_7, status: completed}
              output:
                type: text
                content: The second is faster.
                trust:
                  confidence: high
                  reasoning: Two sources agree.
                  sources: [{url: "https://example.com/a", type: primary}]
                  claims: []
        expect:
          success: true
          output.content: The second is faster.
          output.trust.confidence: high
          sources_count: 1
