# Cases of your own, for `hermes-testkit model URL --model NAME --cases examples/model-cases.yaml --only mine`.
version: 1
tools:
  - name: get_order
    description: Get the state of a customer's order.
    parameters:
      type: object
      required: [number]
      properties:
        number: {type: integer}
cases:
  - id: mine.pods
    prompt: List the payments pods in our cluster.
    calls:
      - tool: terminal
        arguments: {command: {contains: [kubectl, get]}}
  - id: mine.order
    level: should
    tools: [get_order, web_search]
    prompt: Where is order 1187?
    calls:
      - tool: get_order
        arguments: {number: 1187}
        result: {state: shipped}
    answer: shipped
