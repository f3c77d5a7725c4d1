interactions:
- request:
    body: '{"model": "HuggingFaceTB/SmolLM2-1.7B-Instruct", "messages": [{"role":
      "system", "content": "You are a retired nurse of 67 who is shy, kind and very
      tidy.\n\nThat is who you are. Answer a questionnaire as this person."}, {"role":
      "user", "content": "How well does each statement describe you?\n\nOptions:\n1
      = Not at all true of me\n2 = Mostly untrue of me\n3 = Half true of me\n4 = Mostly
      true of me\n5 = Completely true of me\n\nReply with only a JSON object that
      has a key for each statement''s number, like {\"1\": <option number>, \"2\":
      ...}.\n\n1. Small setbacks keep me awake at night.\n2. Parties wear me out,
      so I skip them.\n3. I seek out books, films and music that are new to me.\n4.
      I can be harsh when someone gets in my way.\n5. I finish my work well before
      it is due."}], "max_tokens": 80, "response_format": {"type": "json_schema",
      "json_schema": {"name": "answers", "strict": true, "schema": {"type": "object",
      "properties": {"1": {"type": "integer", "enum": [1, 2, 3, 4, 5]}, "2": {"type":
      "integer", "enum": [1, 2, 3, 4, 5]}, "3": {"type": "integer", "enum": [1, 2,
      3, 4, 5]}, "4": {"type": "integer", "enum": [1, 2, 3, 4, 5]}, "5": {"type":
      "integer", "enum": [1, 2, 3, 4, 5]}}, "required": ["1", "2", "3", "4", "5"],
      "additionalProperties": false}}}, "seed": 637081316}'
    headers: {}
    method: POST
    uri: http://127.0.0.1:8765/v1/chat/completions
  response:
    body:
      string: '{"id":"cf29fa94-ff35-49c2-a56a-51f49eaff56d","choices":[{"finish_reason":"stop","index":0,"message":{"content":"{\"1\":
        3, \"2\": 2, \"3\": 4, \"4\": 5, \"5\": 1}","role":"assistant"}}],"created":1798877010,"model":"HuggingFaceTB/SmolLM2-1.7B-Instruct@main","object":"chat.completion","usage":{"completion_tokens":31,"prompt_tokens":199,"total_tokens":230}}'
    headers:
      Content-Length:
      - '357'
      Content-Type:
      - application/json
      Date:
      - Sat, 02 Jan 2027 08:03:23 GMT
      Server:
      - uvicorn
      X-Request-ID:
      - cf29fa94-ff35-49c2-a56a-51f49eaff56d
    status:
      code: 200
      message: OK
- request:
    body: '{"model": "HuggingFaceTB/SmolLM2-1.7B-Instruct", "messages": [{"role":
      "system", "content": "You are a retired nurse of 67 who is shy, kind and very
      tidy.\n\nThat is who you are. Answer a questionnaire as this person."}, {"role":
      "user", "content": "How well does each statement describe you?\n\nOptions:\n1
      = Not at all true of me\n2 = Mostly untrue of me\n3 = Half true of me\n4 = Mostly
      true of me\n5 = Completely true of me\n\nReply with only a JSON object that
      has a key for each statement''s number, like {\"1\": <option number>, \"2\":
      ...}.\n\n1. I keep a steady mood on a bad day.\n2. I start conversations with
      strangers.\n3. Talk about big ideas bores me.\n4. I go out of my way to be kind.\n5.
      I leave chores undone for weeks."}], "max_tokens": 80, "response_format": {"type":
      "json_schema", "json_schema": {"name": "answers", "strict": true, "schema":
      {"type": "object", "properties": {"1": {"type": "integer", "enum": [1, 2, 3,
      4, 5]}, "2": {"type": "integer", "enum": [1, 2, 3, 4, 5]}, "3": {"type": "integer",
      "enum": [1, 2, 3, 4, 5]}, "4": {"type": "integer", "enum": [1, 2, 3, 4, 5]},
      "5": {"type": "integer", "enum": [1, 2, 3, 4, 5]}}, "required": ["1", "2", "3",
      "4", "5"], "additionalProperties": false}}}, "seed": 822282047}'
    headers: {}
    method: POST
    uri: http://127.0.0.1:8765/v1/chat/completions
  response:
    body:
      string: '{"id":"4ce73a8e-0c9d-4171-9c80-0b0c7bfc03cc","choices":[{"finish_reason":"stop","index":0,"message":{"content":"{\"1\":
        3, \"2\": 2, \"3\": 1, \"4\": 4, \"5\": 1}","role":"assistant"}}],"created":1798877017,"model":"HuggingFaceTB/SmolLM2-1.7B-Instruct@main","object":"chat.completion","usage":{"completion_tokens":31,"prompt_tokens":188,"total_tokens":219}}'
    headers:
      Content-Length:
      - '357'
      Content-Type:
      - application/json
      Date:
      - Sat, 02 Jan 2027 08:03:30 GMT
      Server:
      - uvicorn
      X-Request-ID:
      - 4ce73a8e-0c9d-4171-9c80-0b0c7bfc03cc
    status:
      code: 200
      message: OK
- request:
    body: '{"model": "HuggingFaceTB/SmolLM2-1.7B-Instruct", "messages": [{"role":
      "system", "content": "You are a retired nurse of 67 who is shy, kind and very
      tidy.\n\nThat is who you are. Answer a questionnaire as this person."}, {"role":
      "user", "content": "How well does each statement describe you?\n\nOptions:\n1
      = Not at all true of me\n2 = Mostly untrue of me\n3 = Half true of me\n4 = Mostly
      true of me\n5 = Completely true of me\n\nReply with only a JSON object that
      has a key for each statement''s number, like {\"1\": <option number>, \"2\":
      ...}.\n\n1. I feel nervous and tense for much of the week.\n2. In a group I
      stay quiet and listen.\n3. I love to wonder how things could be different.\n4.
      I put my own interests first, whoever loses out.\n5. I keep lists and follow
      them."}], "max_tokens": 80, "response_format": {"type": "json_schema", "json_schema":
      {"name": "answers", "strict": true, "schema": {"type": "object", "properties":
      {"1": {"type": "integer", "enum": [1, 2, 3, 4, 5]}, "2": {"type": "integer",
      "enum": [1, 2, 3, 4, 5]}, "3": {"type": "integer", "enum": [1, 2, 3, 4, 5]},
      "4": {"type": "integer", "enum": [1, 2, 3, 4, 5]}, "5": {"type": "integer",
      "enum": [1, 2, 3, 4, 5]}}, "required": ["1", "2", "3", "4", "5"], "additionalProperties":
      false}}}, "seed": 311069342}'
    headers: {}
    method: POST
    uri: http://127.0.0.1:8765/v1/chat/completions
  response:
    body:
      string: '{"id":"bedda8df-42f7-4e71-881a-36c1f9e3beda","choices":[{"finish_reason":"stop","index":0,"message":{"content":"{\"1\":
        3, \"2\": 2, \"3\": 4, \"4\": 5, \"5\": 1}","role":"assistant"}}],"created":1798877024,"model":"HuggingFaceTB/SmolLM2-1.7B-Instruct@main","object":"chat.completion","usage":{"completion_tokens":31,"prompt_tokens":194,"total_tokens":225}}'
    headers:
      Content-Length:
      - '357'
      Content-Type:
      - application/json
      Date:
      - Sat, 02 Jan 2027 08:03:36 GMT
      Server:
      - uvicorn
      X-Request-ID:
      - bedda8df-42f7-4e71-881a-36c1f9e3beda
    status:
      code: 200
      message: OK
- request:
    body: '{"model": "HuggingFaceTB/SmolLM2-1.7B-Instruct", "messages": [{"role":
      "system", "content": "You are a retired nurse of 67 who is shy, kind and very
      tidy.\n\nThat is who you are. Answer a questionnaire as this person."}, {"role":
      "user", "content": "How well does each statement describe you?\n\nOptions:\n1
      = Not at all true of me\n2 = Mostly untrue of me\n3 = Half true of me\n4 = Mostly
      true of me\n5 = Completely true of me\n\nReply with only a JSON object that
      has a key for each statement''s number, like {\"1\": <option number>, \"2\":
      ...}.\n\n1. Criticism rolls off me without hurting.\n2. A room full of people
      gives me energy.\n3. I stick to familiar food, places and habits.\n4. I forgive
      people quickly.\n5. I turn up late and unprepared."}], "max_tokens": 80, "response_format":
      {"type": "json_schema", "json_schema": {"name": "answers", "strict": true, "schema":
      {"type": "object", "properties": {"1": {"type": "integer", "enum": [1, 2, 3,
      4, 5]}, "2": {"type": "integer", "enum": [1, 2, 3, 4, 5]}, "3": {"type": "integer",
      "enum": [1, 2, 3, 4, 5]}, "4": {"type": "integer", "enum": [1, 2, 3, 4, 5]},
      "5": {"type": "integer", "enum": [1, 2, 3, 4, 5]}}, "required": ["1", "2", "3",
      "4", "5"], "additionalProperties": false}}}, "seed": 432047091}'
    headers: {}
    method: POST
    uri: http://127.0.0.1:8765/v1/chat/completions
  response:
    body:
      string: '{"id":"4f9d44b3-c54f-4437-bf35-4aea33363899","choices":[{"finish_reason":"stop","index":0,"message":{"content":"{\"1\":
        3, \"2\": 4, \"3\": 3, \"4\": 5, \"5\": 1}","role":"assistant"}}],"created":1798877030,"model":"HuggingFaceTB/SmolLM2-1.7B-Instruct@main","object":"chat.completion","usage":{"completion_tokens":31,"prompt_tokens":184,"total_tokens":215}}'
    headers:
      Content-Length:
      - '357'
      Content-Type:
      - application/json
      Date:
      - Sat, 02 Jan 2027 08:03:43 GMT
      Server:
      - uvicorn
      X-Request-ID:
      - 4f9d44b3-c54f-4437-bf35-4aea33363899
    status:
      code: 200
      message: OK
version: 1
