version: 1
steps:
  - session: {title: Demo}
  - script: {steps: Hello from the scenario., repeat: true}
  - fault: {target: listPools, status: 503, retry_after: 1}
