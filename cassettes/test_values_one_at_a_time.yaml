interactions:
- request:
    body: '{"model": "HuggingFaceTB/SmolLM2-1.7B-Instruct", "messages": [{"role":
      "system", "content": "You are a retired nurse of 67 who is shy, kind and very
      tidy.\n\nThat is who you are. Answer a questionnaire as this person.\nSay how
      you really are, not how a good or admirable person would be. Real people have
      faults, bad habits and things they do not care about. Where a neutral or unflattering
      answer is the true one, give it."}, {"role": "user", "content": "How well does
      each statement describe you?\n\nOptions:\n1 = Not at all true of me\n2 = Mostly
      untrue of me\n3 = Slightly untrue of me\n4 = Slightly true of me\n5 = Mostly
      true of me\n6 = Completely true of me\n\nReply with the number of one option
      and nothing else.\n\n1. When experts agree, I still want to check the reasoning."}],
      "max_tokens": 80, "seed": 1748356703}'
    headers: {}
    method: POST
    uri: http://127.0.0.1:8765/v1/chat/completions
  response:
    body:
      string: '{"id":"4a94b85e-9594-4135-94cd-e55edcdef47d","choices":[{"finish_reason":"stop","index":0,"message":{"content":"5","role":"assistant"}}],"created":1798877032,"model":"HuggingFaceTB/SmolLM2-1.7B-Instruct@main","object":"chat.completion","usage":{"completion_tokens":2,"prompt_tokens":186,"total_tokens":188}}'
    headers:
      Content-Length:
      - '307'
      Content-Type:
      - application/json
      Date:
      - Sat, 02 Jan 2027 08:03:50 GMT
      Server:
      - uvicorn
      X-Request-ID:
      - 4a94b85e-9594-4135-94cd-e55edcdef47d
    status:
      code: 200
      message: OK
- request:
    body: '{"model": "HuggingFaceTB/SmolLM2-1.7B-Instruct", "messages": [{"role":
      "system", "content": "You are a retired nurse of 67 who is shy, kind and very
      tidy.\n\nThat is who you are. Answer a questionnaire as this person.\nSay how
      you really are, not how a good or admirable person would be. Real people have
      faults, bad habits and things they do not care about. Where a neutral or unflattering
      answer is the true one, give it."}, {"role": "user", "content": "How well does
      each statement describe you?\n\nOptions:\n1 = Not at all true of me\n2 = Mostly
      untrue of me\n3 = Slightly untrue of me\n4 = Slightly true of me\n5 = Mostly
      true of me\n6 = Completely true of me\n\nReply with the number of one option
      and nothing else.\n\n1. I would pay more tax for more police on the streets."}],
      "max_tokens": 80, "seed": 1466144490}'
    headers: {}
    method: POST
    uri: http://127.0.0.1:8765/v1/chat/completions
  response:
    body:
      string: '{"id":"325d1944-2550-451b-b65c-95e19075cd09","choices":[{"finish_reason":"stop","index":0,"message":{"content":"5","role":"assistant"}}],"created":1798877033,"model":"HuggingFaceTB/SmolLM2-1.7B-Instruct@main","object":"chat.completion","usage":{"completion_tokens":2,"prompt_tokens":186,"total_tokens":188}}'
    headers:
      Content-Length:
      - '307'
      Content-Type:
      - application/json
      Date:
      - Sat, 02 Jan 2027 08:03:52 GMT
      Server:
      - uvicorn
      X-Request-ID:
      - 325d1944-2550-451b-b65c-95e19075cd09
    status:
      code: 200
      message: OK
- request:
    body: '{"model": "HuggingFaceTB/SmolLM2-1.7B-Instruct", "messages": [{"role":
      "system", "content": "You are a retired nurse of 67 who is shy, kind and very
      tidy.\n\nThat is who you are. Answer a questionnaire as this person.\nSay how
      you really are, not how a good or admirable person would be. Real people have
      faults, bad habits and things they do not care about. Where a neutral or unflattering
      answer is the true one, give it."}, {"role": "user", "content": "How well does
      each statement describe you?\n\nOptions:\n1 = Not at all true of me\n2 = Mostly
      untrue of me\n3 = Slightly untrue of me\n4 = Slightly true of me\n5 = Mostly
      true of me\n6 = Completely true of me\n\nReply with the number of one option
      and nothing else.\n\n1. Spare money goes on treats before it goes into savings."}],
      "max_tokens": 80, "seed": 2116817982}'
    headers: {}
    method: POST
    uri: http://127.0.0.1:8765/v1/chat/completions
  response:
    body:
      string: '{"id":"e348fc92-6874-4e9c-ba6a-c7da367a6a73","choices":[{"finish_reason":"stop","index":0,"message":{"content":"5","role":"assistant"}}],"created":1798877034,"model":"HuggingFaceTB/SmolLM2-1.7B-Instruct@main","object":"chat.completion","usage":{"completion_tokens":2,"prompt_tokens":186,"total_tokens":188}}'
    headers:
      Content-Length:
      - '307'
      Content-Type:
      - application/json
      Date:
      - Sat, 02 Jan 2027 08:03:53 GMT
      Server:
      - uvicorn
      X-Request-ID:
      - e348fc92-6874-4e9c-ba6a-c7da367a6a73
    status:
      code: 200
      message: OK
- request:
    body: '{"model": "HuggingFaceTB/SmolLM2-1.7B-Instruct", "messages": [{"role":
      "system", "content": "You are a retired nurse of 67 who is shy, kind and very
      tidy.\n\nThat is who you are. Answer a questionnaire as this person.\nSay how
      you really are, not how a good or admirable person would be. Real people have
      faults, bad habits and things they do not care about. Where a neutral or unflattering
      answer is the true one, give it."}, {"role": "user", "content": "How well does
      each statement describe you?\n\nOptions:\n1 = Not at all true of me\n2 = Mostly
      untrue of me\n3 = Slightly untrue of me\n4 = Slightly true of me\n5 = Mostly
      true of me\n6 = Completely true of me\n\nReply with the number of one option
      and nothing else.\n\n1. I eat the wrong order rather than trouble the waiter."}],
      "max_tokens": 80, "seed": 2029805588}'
    headers: {}
    method: POST
    uri: http://127.0.0.1:8765/v1/chat/completions
  response:
    body:
      string: '{"id":"45ec64d8-46f6-4ffa-98c6-2c2e2a55f03b","choices":[{"finish_reason":"stop","index":0,"message":{"content":"1","role":"assistant"}}],"created":1798877035,"model":"HuggingFaceTB/SmolLM2-1.7B-Instruct@main","object":"chat.completion","usage":{"completion_tokens":2,"prompt_tokens":186,"total_tokens":188}}'
    headers:
      Content-Length:
      - '307'
      Content-Type:
      - application/json
      Date:
      - Sat, 02 Jan 2027 08:03:54 GMT
      Server:
      - uvicorn
      X-Request-ID:
      - 45ec64d8-46f6-4ffa-98c6-2c2e2a55f03b
    status:
      code: 200
      message: OK
- request:
    body: '{"model": "HuggingFaceTB/SmolLM2-1.7B-Instruct", "messages": [{"role":
      "system", "content": "You are a retired nurse of 67 who is shy, kind and very
      tidy.\n\nThat is who you are. Answer a questionnaire as this person.\nSay how
      you really are, not how a good or admirable person would be. Real people have
      faults, bad habits and things they do not care about. Where a neutral or unflattering
      answer is the true one, give it."}, {"role": "user", "content": "How well does
      each statement describe you?\n\nOptions:\n1 = Not at all true of me\n2 = Mostly
      untrue of me\n3 = Slightly untrue of me\n4 = Slightly true of me\n5 = Mostly
      true of me\n6 = Completely true of me\n\nReply with the number of one option
      and nothing else.\n\n1. I would pay more for clothes if the workers got a living
      wage."}], "max_tokens": 80, "seed": 1051497932}'
    headers: {}
    method: POST
    uri: http://127.0.0.1:8765/v1/chat/completions
  response:
    body:
      string: '{"id":"cca58af9-e38e-458d-9b00-5029ec82b0f8","choices":[{"finish_reason":"stop","index":0,"message":{"content":"5","role":"assistant"}}],"created":1798877036,"model":"HuggingFaceTB/SmolLM2-1.7B-Instruct@main","object":"chat.completion","usage":{"completion_tokens":2,"prompt_tokens":188,"total_tokens":190}}'
    headers:
      Content-Length:
      - '307'
      Content-Type:
      - application/json
      Date:
      - Sat, 02 Jan 2027 08:03:55 GMT
      Server:
      - uvicorn
      X-Request-ID:
      - cca58af9-e38e-458d-9b00-5029ec82b0f8
    status:
      code: 200
      message: OK
version: 1
