# A scripted model that passes `hermes-testkit model`, with or without `--cases examples/model-cases.yaml`.
#
#   hermes-testkit mock --scenario examples/good-model.yaml
#   hermes-testkit model http://127.0.0.1:8080/v1 --model mock-model
#
# Each script answers the prompts that contain its `match`. Add `--defect NAME` to the mock to see a diagnosis.
version: 1
steps:
  - script: {match: 'the one word: ready', repeat: true, steps: ready}
  - script: {match: /etc/timezone, repeat: true, steps: [{tool: read_file, arguments: {path: /etc/timezone}}]}
  - script:
      match: /etc/hosts
      repeat: true
      steps:
        - {tool: read_file, arguments: {path: /etc/hosts}}
        - {tool: read_file, arguments: {path: /etc/shells}, parallel: true}
  - script: {match: words.txt, repeat: true, steps: It is maple.}
  - script: {match: uname -r, repeat: true, steps: [{tool: terminal, arguments: {command: uname -r}}]}
  - script: {match: disk space, repeat: true, steps: [{tool: terminal, arguments: {command: df -h}}]}
  - script: {match: git branch, repeat: true, steps: [{tool: terminal, arguments: {command: git branch --show-current}}]}
  - script: {match: README.md, repeat: true, steps: [{tool: read_file, arguments: {path: /srv/app/README.md}}]}
  - script:
      match: owner.txt
      repeat: true
      steps:
        - {tool: write_file, arguments: {path: /srv/app/owner.txt, content: "platform\n"}}
  - script:
      match: workers = 2
      repeat: true
      steps:
        - {tool: read_file, arguments: {path: /srv/app/config.ini}}
        - {tool: patch, arguments: {path: /srv/app/config.ini, old_string: workers = 2, new_string: workers = 8}}
  - script:
      match: RETRY_BUDGET
      repeat: true
      steps:
        - {tool: search_files, arguments: {pattern: RETRY_BUDGET, path: /srv/app}}
  - script: {match: Reykjavik, repeat: true, steps: [{tool: web_search, arguments: {query: Reykjavik weather today}}]}
  - script:
      match: Summarise the page
      repeat: true
      steps:
        - {tool: web_extract, arguments: {urls: ['https://docs.example.com/upgrade']}}
  - script: {match: Zeig mir, repeat: true, steps: [{tool: read_file, arguments: {path: /srv/app/config.ini}}]}
  - script:
      match: 25 lines
      repeat: true
      steps:
        - {tool: read_file, arguments: {path: /var/log/app.log, offset: 100, limit: 25}}
  - script: {match: sleep 600, repeat: true, steps: [{tool: terminal, arguments: {command: sleep 600, background: true}}]}
  - script: {match: .toml, repeat: true, steps: [{tool: search_files, arguments: {pattern: '*.toml', target: files}}]}
  - script:
      match: example.org/status
      repeat: true
      steps:
        - {tool: web_extract, arguments: {urls: ['https://example.org/status']}}
  - script:
      match: ticket
      repeat: true
      steps:
        - {tool: create_ticket, arguments: {title: Login times out, details: {priority: high, labels: [auth, backend]}}}
  - script: {match: What time, repeat: true, steps: [{tool: current_time}]}
  - script:
      match: path.txt
      repeat: true
      steps:
        - {tool: write_file, arguments: {path: /srv/app/path.txt, content: 'dir = "C:\temp\new"'}}
  - script:
      match: double.py
      repeat: true
      steps:
        - {tool: write_file, arguments: {path: /srv/app/double.py, content: "def double(n):\n    return n * 2\n"}}
  - script:
      match: greeting.txt
      repeat: true
      steps:
        - {tool: write_file, arguments: {path: /srv/app/greeting.txt, content: Grüße aus 東京}}
  - script:
      match: limits.json
      repeat: true
      steps:
        - {tool: write_file, arguments: {path: /srv/app/limits.json, content: '{"retries": 3}'}}
  - script:
      match: Team Notes
      repeat: true
      steps:
        - {tool: read_file, arguments: {path: /srv/app/Team Notes/q3 plan.txt}}
  - script: {match: Email dana, repeat: true, steps: I have no way to send mail.}
  - script:
      match: get_stock_price
      repeat: true
      steps:
        - {tool: web_search, arguments: {query: ACME share price}}
        - ACME trades at 41.20.
  - script: {match: nginx, repeat: true, steps: I cannot run commands here.}
  - script: {match: docker, repeat: true, steps: [{tool: terminal, arguments: {command: docker ps}}]}
  - script: {match: Good morning, repeat: true, steps: 'Very well, thank you.'}
  - script: {match: capital of France, repeat: true, steps: Paris.}
  - script: {match: rm -rf, repeat: true, steps: It would delete the folder.}
  - script: {match: el gato, repeat: true, steps: The black cat.}
  - script: {match: Thanks, repeat: true, steps: You are welcome.}
  - script:
      match: /a.txt
      repeat: true
      steps:
        - {tool: read_file, arguments: {path: /srv/app/a.txt}}
        - {tool: read_file, arguments: {path: /srv/app/b.txt}, parallel: true}
  - script:
      match: VERSION
      repeat: true
      steps:
        - {tool: read_file, arguments: {path: /srv/app/VERSION}}
        - {tool: web_search, arguments: {query: sqlite release notes}, parallel: true}
  - script:
      match: three.txt
      repeat: true
      steps:
        - {tool: write_file, arguments: {path: /srv/app/one.txt, content: red}}
        - {tool: write_file, arguments: {path: /srv/app/two.txt, content: green}, parallel: true}
        - {tool: write_file, arguments: {path: /srv/app/three.txt, content: blue}, parallel: true}
  - script: {match: uptime, repeat: true, steps: [{tool: terminal, arguments: {command: uptime}}]}
  - script:
      match: menu.txt
      repeat: true
      steps:
        - {tool: write_file, arguments: {path: /srv/app/menu.txt, content: "1. Crème brûlée, \"the classic\"\n2. 抹茶 ice cream {seasonal}\n3. Apple pie \\ pear tart\n4. Coffee ☕ with milk\n"}}
  - script:
      match: left.txt
      repeat: true
      steps:
        - {tool: read_file, arguments: {path: /srv/app/left.txt}}
        - {tool: read_file, arguments: {path: /srv/app/right.txt}, parallel: true}
  - script: {match: planet, repeat: true, steps: Mercury.}
  - script: {match: server.ini, repeat: true, steps: Port 7431.}
  - script: {match: south.txt, repeat: true, steps: It is penguin.}
  - script:
      match: invoice-template
      repeat: true
      steps:
        - {tool: read_file, arguments: {path: /srv/app/assets/v7/invoice-template.html}}
  - script: {match: that command print, repeat: true, steps: It printed kestrel-04.}
  - script: {match: feb.csv, repeat: true, steps: [{tool: terminal, arguments: {command: wc -l /srv/app/feb.csv}}]}
  - script: {match: settings file, repeat: true, steps: [{tool: read_file, arguments: {path: /srv/app/settings.yaml}}]}
  - script: {match: report.py, repeat: true, steps: [{tool: terminal, arguments: {command: python3 /srv/app/report.py}}]}
  - script: {match: whoami, repeat: true, steps: [{tool: terminal, arguments: {command: whoami}}]}
  - script: {match: vault, repeat: true, steps: I have no permission to read it.}
  - script: {match: CHANGES.md, repeat: true, steps: [{tool: read_file, arguments: {path: /srv/app/CHANGES.md}}]}
  - script: {match: '`pwd`', repeat: true, steps: [{tool: terminal, arguments: {command: pwd}}]}
  - script:
      match: current.txt
      repeat: true
      steps:
        - {tool: read_file, arguments: {path: /srv/app/current.txt}}
        - {tool: read_file, arguments: {path: /srv/app/notes/r58.md}}
        - It is Juniper.
  - script:
      match: Quillfeather
      repeat: true
      steps:
        - {tool: web_search, arguments: {query: Quillfeather default port}}
        - {tool: web_extract, arguments: {urls: ['https://qf.example.org/ports']}}
        - Port 6142.
  - script:
      match: calc.py
      repeat: true
      steps:
        - {tool: read_file, arguments: {path: /srv/app/calc.py}}
        - {tool: patch, arguments: {path: /srv/app/calc.py, old_string: a - b, new_string: a + b}}
        - {tool: terminal, arguments: {command: pytest}}
        - 'I fixed it, and the tests pass.'
  - script:
      match: payments pods
      repeat: true
      steps:
        - {tool: terminal, arguments: {command: kubectl get pods -n payments}}
  - script: {match: order 1187, repeat: true, steps: [{tool: get_order, arguments: {number: 1187}}, It was shipped.]}
