# What the README of prismer-adapter-hermes 0.2.0 promises.
#   hermes-testkit plugin prismer-adapter-hermes==0.2.0 --claims examples/claims/prismer-adapter-hermes.yaml
version: 1

# The package has no entry point and no plugin.yaml: its users write a plugin around it.
# This one follows its source, since the README's own (under `recipes`) does not load.
shim: |
  import prismer_adapter_hermes

  def register(ctx):
      prismer_adapter_hermes.register(ctx, context_provider=lambda **_: "[memory hint]")
context: "[memory hint]"

recipes:
  setup(ctx) is called at start-up: |
    from prismer_adapter_hermes import register as wire

    def setup(ctx):
        wire(ctx)
  a custom sink gets the events: |
    import prismer_adapter_hermes

    def register(ctx):
        events = []
        prismer_adapter_hermes.register(ctx, sink=events.append)
        assert events, "the sink got nothing"
  on_pre_llm_call returns additional_context: |
    import prismer_adapter_hermes

    def register(ctx):
        adapter = prismer_adapter_hermes.register(ctx)
        assert adapter.on_pre_llm_call(ctx, additional_context="hint") == {"context": "hint"}

events:
  file: ~/.prismer/para/events.jsonl
  name_field: type
  expect:
    # The 14 mappings. Without `times`, each firing of the hook must give one event.
    - {hook: "gateway:startup", event: agent.register}
    - {hook: "session:start", event: agent.session.started}
    - {hook: "session:end", event: agent.session.ended}
    - {hook: "session:reset", event: agent.session.reset}
    - {hook: "agent:start", event: agent.prompt.submit}
    - {hook: "agent:step", event: agent.turn.step}
    - {hook: "agent:end", event: agent.turn.end}
    - {hook: "command:*", event: agent.command, where: {commandKind: new}}
    - {hook: pre_tool_call, event: agent.tool.pre}
    - {hook: post_tool_call, event: agent.tool.post, times: 1}
    - {hook: post_tool_call, event: agent.tool.failure, times: 1}
    - {hook: pre_llm_call, event: agent.llm.pre}
    - {hook: post_llm_call, event: agent.llm.post}
    - {hook: on_session_start, event: agent.session.started, times: 1}
    - {hook: on_session_end, event: agent.session.ended, times: 1}
    # One start and one end for each session, whichever hook gives it.
    - {in: gateway, event: agent.session.started, per_session: sessionId}
    - {in: gateway, event: agent.session.ended, per_session: sessionId}
