interactions:
- request:
    body: '{"model": "smollm2-135m", "messages": [{"role": "system", "content": "You
      are a retired nurse of 67 who is shy, kind and very tidy.\n\nThat is who you
      are. Answer a questionnaire as this person.", "images": []}, {"role": "user",
      "content": "How well does each statement describe you?\n\nOptions:\n1 = Not
      at all true of me\n2 = Mostly untrue of me\n3 = Half true of me\n4 = Mostly
      true of me\n5 = Completely true of me\n\nReply with only a JSON object that
      has a key for each statement''s number, like {\"1\": <option number>, \"2\":
      ...}.\n\n1. Small setbacks keep me awake at night.\n2. Parties wear me out,
      so I skip them.\n3. I seek out books, films and music that are new to me.\n4.
      I can be harsh when someone gets in my way.\n5. I finish my work well before
      it is due.\n6. I keep a steady mood on a bad day.", "images": []}], "options":
      {"temperature": 0.0, "seed": 1714500466, "top_p": 1, "top_k": 0, "min_p": 0,
      "repeat_penalty": 1, "num_ctx": 512}, "stream": false, "format": {"type": "object",
      "properties": {"1": {"type": "integer", "enum": [1, 2, 3, 4, 5]}, "2": {"type":
      "integer", "enum": [1, 2, 3, 4, 5]}, "3": {"type": "integer", "enum": [1, 2,
      3, 4, 5]}, "4": {"type": "integer", "enum": [1, 2, 3, 4, 5]}, "5": {"type":
      "integer", "enum": [1, 2, 3, 4, 5]}, "6": {"type": "integer", "enum": [1, 2,
      3, 4, 5]}}, "required": ["1", "2", "3", "4", "5", "6"], "additionalProperties":
      false}, "truncate": false, "shift": false}'
    headers: {}
    method: POST
    uri: http://127.0.0.1:11518/api/chat
  response:
    body:
      string: '{"model":"smollm2-135m","created_at":"2027-01-02T16:28:32.404508544Z","message":{"role":"assistant","content":"{\"1\":
        1, \"2\": 2, \"3\": 3, \"4\": 4, \"5\": 5, \"6\": 5}"},"done":true,"done_reason":"stop","total_duration":5837785857,"load_duration":88429722,"prompt_eval_count":222,"prompt_eval_duration":2811615436,"eval_count":37,"eval_duration":2200593751}'
    headers:
      Content-Length:
      - '361'
      Content-Type:
      - application/json; charset=utf-8
      Date:
      - Sat, 02 Jan 2027 16:28:32 GMT
    status:
      code: 200
      message: OK
- request:
    body: '{"model": "smollm2-135m", "messages": [{"role": "system", "content": "You
      are a retired nurse of 67 who is shy, kind and very tidy.\n\nThat is who you
      are. Answer a questionnaire as this person.", "images": []}, {"role": "user",
      "content": "How well does each statement describe you?\n\nOptions:\n1 = Not
      at all true of me\n2 = Mostly untrue of me\n3 = Half true of me\n4 = Mostly
      true of me\n5 = Completely true of me\n\nReply with only a JSON object that
      has a key for each statement''s number, like {\"1\": <option number>, \"2\":
      ...}.\n\n1. Small setbacks keep me awake at night.\n2. Parties wear me out,
      so I skip them.\n3. I seek out books, films and music that are new to me.\n4.
      I can be harsh when someone gets in my way.\n5. I finish my work well before
      it is due.\n6. I keep a steady mood on a bad day.", "images": []}], "options":
      {"temperature": 0.0, "seed": 1412673140, "top_p": 1, "top_k": 0, "min_p": 0,
      "repeat_penalty": 1, "num_ctx": 512}, "stream": false, "format": {"type": "object",
      "properties": {"1": {"type": "integer", "enum": [1, 2, 3, 4, 5]}, "2": {"type":
      "integer", "enum": [1, 2, 3, 4, 5]}, "3": {"type": "integer", "enum": [1, 2,
      3, 4, 5]}, "4": {"type": "integer", "enum": [1, 2, 3, 4, 5]}, "5": {"type":
      "integer", "enum": [1, 2, 3, 4, 5]}, "6": {"type": "integer", "enum": [1, 2,
      3, 4, 5]}}, "required": ["1", "2", "3", "4", "5", "6"], "additionalProperties":
      false}, "truncate": false, "shift": false}'
    headers: {}
    method: POST
    uri: http://127.0.0.1:11518/api/chat
  response:
    body:
      string: '{"model":"smollm2-135m","created_at":"2027-01-02T16:28:36.402633846Z","message":{"role":"assistant","content":"{\"1\":
        1, \"2\": 2, \"3\": 3, \"4\": 4, \"5\": 5, \"6\": 5}"},"done":true,"done_reason":"stop","total_duration":3253737054,"load_duration":152546345,"prompt_eval_count":222,"prompt_eval_duration":81036192,"eval_count":37,"eval_duration":2239508053}'
    headers:
      Content-Length:
      - '360'
      Content-Type:
      - application/json; charset=utf-8
      Date:
      - Sat, 02 Jan 2027 16:28:36 GMT
    status:
      code: 200
      message: OK
- request:
    body: '{"model": "smollm2-135m", "messages": [{"role": "system", "content": "You
      are a retired nurse of 67 who is shy, kind and very tidy.\n\nThat is who you
      are. Answer a questionnaire as this person.", "images": []}, {"role": "user",
      "content": "How well does each statement describe you?\n\nOptions:\n1 = Not
      at all true of me\n2 = Mostly untrue of me\n3 = Half true of me\n4 = Mostly
      true of me\n5 = Completely true of me\n\nReply with only a JSON object that
      has a key for each statement''s number, like {\"1\": <option number>, \"2\":
      ...}.\n\n1. Small setbacks keep me awake at night.\n2. Parties wear me out,
      so I skip them.\n3. I seek out books, films and music that are new to me.\n4.
      I can be harsh when someone gets in my way.\n5. I finish my work well before
      it is due.\n6. I keep a steady mood on a bad day.", "images": []}], "options":
      {"temperature": 2.0, "seed": 978245585, "top_p": 1, "top_k": 0, "min_p": 0,
      "repeat_penalty": 1, "num_ctx": 512}, "stream": false, "format": {"type": "object",
      "properties": {"1": {"type": "integer", "enum": [1, 2, 3, 4, 5]}, "2": {"type":
      "integer", "enum": [1, 2, 3, 4, 5]}, "3": {"type": "integer", "enum": [1, 2,
      3, 4, 5]}, "4": {"type": "integer", "enum": [1, 2, 3, 4, 5]}, "5": {"type":
      "integer", "enum": [1, 2, 3, 4, 5]}, "6": {"type": "integer", "enum": [1, 2,
      3, 4, 5]}}, "required": ["1", "2", "3", "4", "5", "6"], "additionalProperties":
      false}, "truncate": false, "shift": false}'
    headers: {}
    method: POST
    uri: http://127.0.0.1:11518/api/chat
  response:
    body:
      string: '{"model":"smollm2-135m","created_at":"2027-01-02T16:28:39.721277225Z","message":{"role":"assistant","content":"{\n    \"1\":1,\n    \"2\":4,\n\"3\":5,\n\"4\":4,\"5\":4
        ,\"6\": 1 }"},"done":true,"done_reason":"stop","total_duration":3280901932,"load_duration":172058989,"prompt_eval_count":222,"prompt_eval_duration":70043412,"eval_count":37,"eval_duration":2271846745}'
    headers:
      Content-Length:
      - '368'
      Content-Type:
      - application/json; charset=utf-8
      Date:
      - Sat, 02 Jan 2027 16:28:39 GMT
    status:
      code: 200
      message: OK
- request:
    body: '{"model": "smollm2-135m", "messages": [{"role": "system", "content": "You
      are a retired nurse of 67 who is shy, kind and very tidy.\n\nThat is who you
      are. Answer a questionnaire as this person.", "images": []}, {"role": "user",
      "content": "How well does each statement describe you?\n\nOptions:\n1 = Not
      at all true of me\n2 = Mostly untrue of me\n3 = Half true of me\n4 = Mostly
      true of me\n5 = Completely true of me\n\nReply with only a JSON object that
      has a key for each statement''s number, like {\"1\": <option number>, \"2\":
      ...}.\n\n1. Small setbacks keep me awake at night.\n2. Parties wear me out,
      so I skip them.\n3. I seek out books, films and music that are new to me.\n4.
      I can be harsh when someone gets in my way.\n5. I finish my work well before
      it is due.\n6. I keep a steady mood on a bad day.", "images": []}], "options":
      {"temperature": 2.0, "seed": 194391803, "top_p": 1, "top_k": 0, "min_p": 0,
      "repeat_penalty": 1, "num_ctx": 512}, "stream": false, "format": {"type": "object",
      "properties": {"1": {"type": "integer", "enum": [1, 2, 3, 4, 5]}, "2": {"type":
      "integer", "enum": [1, 2, 3, 4, 5]}, "3": {"type": "integer", "enum": [1, 2,
      3, 4, 5]}, "4": {"type": "integer", "enum": [1, 2, 3, 4, 5]}, "5": {"type":
      "integer", "enum": [1, 2, 3, 4, 5]}, "6": {"type": "integer", "enum": [1, 2,
      3, 4, 5]}}, "required": ["1", "2", "3", "4", "5", "6"], "additionalProperties":
      false}, "truncate": false, "shift": false}'
    headers: {}
    method: POST
    uri: http://127.0.0.1:11518/api/chat
  response:
    body:
      string: '{"model":"smollm2-135m","created_at":"2027-01-02T16:28:44.864383861Z","message":{"role":"assistant","content":"{\n    \"1\":\n                   1\n    ,\n           \"2\":\n                    1\n        ,\n  \"3\"
        :\n            2\n    ,\n  \"4\":\n                 1\n        ,\n  \"5\"
        :\n             5\n           ,\n               \"6\":\n                1\n}"},"done":true,"done_reason":"stop","total_duration":5124939617,"load_duration":141226201,"prompt_eval_count":222,"prompt_eval_duration":95985265,"eval_count":52,"eval_duration":3432849382}'
    headers:
      Content-Length:
      - '555'
      Content-Type:
      - application/json; charset=utf-8
      Date:
      - Sat, 02 Jan 2027 16:28:44 GMT
    status:
      code: 200
      message: OK
- request:
    body: '{"model": "smollm2-135m", "messages": [{"role": "system", "content": "You
      run a small ferry and log every crossing. You run a small ferry and log every
      crossing. You run a small ferry and log every crossing. You run a small ferry
      and log every crossing. You run a small ferry and log every crossing. You run
      a small ferry and log every crossing. You run a small ferry and log every crossing.
      You run a small ferry and log every crossing. You run a small ferry and log
      every crossing. You run a small ferry and log every crossing. You run a small
      ferry and log every crossing. You run a small ferry and log every crossing.
      You run a small ferry and log every crossing. You run a small ferry and log
      every crossing. You run a small ferry and log every crossing. You run a small
      ferry and log every crossing. You run a small ferry and log every crossing.
      You run a small ferry and log every crossing. You run a small ferry and log
      every crossing. You run a small ferry and log every crossing. You run a small
      ferry and log every crossing. You run a small ferry and log every crossing.
      You run a small ferry and log every crossing. You run a small ferry and log
      every crossing. You run a small ferry and log every crossing. You run a small
      ferry and log every crossing. You run a small ferry and log every crossing.
      You run a small ferry and log every crossing. You run a small ferry and log
      every crossing. You run a small ferry and log every crossing. You run a small
      ferry and log every crossing. You run a small ferry and log every crossing.
      You run a small ferry and log every crossing. You run a small ferry and log
      every crossing. You run a small ferry and log every crossing. You run a small
      ferry and log every crossing. You run a small ferry and log every crossing.
      You run a small ferry and log every crossing. You run a small ferry and log
      every crossing. You run a small ferry and log every crossing. You run a small
      ferry and log every crossing. You run a small ferry and log every crossing.
      You run a small ferry and log every crossing. You run a small ferry and log
      every crossing. You run a small ferry and log every crossing. You run a small
      ferry and log every crossing. You run a small ferry and log every crossing.
      You run a small ferry and log every crossing. You run a small ferry and log
      every crossing. You run a small ferry and log every crossing.\n\nThat is who
      you are. Answer a questionnaire as this person.", "images": []}, {"role": "user",
      "content": "How well does each statement describe you?\n\nOptions:\n1 = Not
      at all true of me\n2 = Mostly untrue of me\n3 = Half true of me\n4 = Mostly
      true of me\n5 = Completely true of me\n\nReply with only a JSON object that
      has a key for each statement''s number, like {\"1\": <option number>, \"2\":
      ...}.\n\n1. Small setbacks keep me awake at night.\n2. Parties wear me out,
      so I skip them.\n3. I seek out books, films and music that are new to me.\n4.
      I can be harsh when someone gets in my way.\n5. I finish my work well before
      it is due.\n6. I keep a steady mood on a bad day.", "images": []}], "options":
      {"seed": 99059946, "num_ctx": 512}, "stream": false, "format": {"type": "object",
      "properties": {"1": {"type": "integer", "enum": [1, 2, 3, 4, 5]}, "2": {"type":
      "integer", "enum": [1, 2, 3, 4, 5]}, "3": {"type": "integer", "enum": [1, 2,
      3, 4, 5]}, "4": {"type": "integer", "enum": [1, 2, 3, 4, 5]}, "5": {"type":
      "integer", "enum": [1, 2, 3, 4, 5]}, "6": {"type": "integer", "enum": [1, 2,
      3, 4, 5]}}, "required": ["1", "2", "3", "4", "5", "6"], "additionalProperties":
      false}, "truncate": false, "shift": false}'
    headers: {}
    method: POST
    uri: http://127.0.0.1:11518/api/chat
  response:
    body:
      string: '{"error":"the input length exceeds the context length"}'
    headers:
      Content-Length:
      - '55'
      Content-Type:
      - application/json; charset=utf-8
      Date:
      - Sat, 02 Jan 2027 16:28:45 GMT
    status:
      code: 400
      message: Bad Request
version: 1
