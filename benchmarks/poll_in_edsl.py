"""The mixed poll in EDSL, with an interpreter that has it: python poll_in_edsl.py URL PERSONAS

It runs in an empty folder, with EDSL's remote services off, and may reach no address but the server's.
"""

import os
import sys
from pathlib import Path
from urllib.parse import urlparse

from poll_items import AGREE, AREAS, KINDS, TEXTS, profile, right_answer

url, count = sys.argv[1], int(sys.argv[2])


def only_the_server(event, arguments):
    if event not in ("socket.getaddrinfo", "socket.connect"):
        return
    address = arguments[1] if event == "socket.connect" else arguments
    if isinstance(address, tuple) and (os.fsdecode(address[0]), address[1]) != (
        "127.0.0.1",
        urlparse(url).port,
    ):
        raise OSError(f"the benchmark may not contact {address[0]}")


sys.addaudithook(only_the_server)
for name in [name for name in os.environ if name.lower().endswith(("_proxy", "_api_key"))]:
    del os.environ[name]
os.environ |= dict.fromkeys(["HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME"], str(Path.cwd()))
os.environ |= dict.fromkeys(["EDSL_CAS_URL", "EDSL_GIT_SERVER_URL", "EDSL_SURVEY_GENERATION_URL"], url)
os.environ |= {
    "EXPECTED_PARROT_URL": url.replace("127.0.0.1", "localhost"),
    "EDSL_FETCH_TOKEN_PRICES": "False",
    "EDSL_DISABLE_VERSION_CHECK": "1",
    "EDSL_CHECK_UPDATES_ON_STARTUP": "false",
    "OPENAI_COMPATIBLE_BASE_URL": url,
    "OPENAI_COMPATIBLE_API_KEY": "mock",
}

import edsl  # noqa: E402

QUESTIONS = {
    "rating": (edsl.QuestionMultipleChoice, {"question_options": AGREE}),
    "choice": (edsl.QuestionMultipleChoice, {"question_options": AREAS}),
    "number": (edsl.QuestionNumerical, {"min_value": 0, "max_value": 100}),
    "multi": (edsl.QuestionCheckBox, {"question_options": AREAS}),
    "rank": (edsl.QuestionRank, {"question_options": AREAS}),
    "allocate": (edsl.QuestionBudget, {"question_options": AREAS, "budget_sum": 100}),
    "text": (edsl.QuestionFreeText, {}),
}


def in_our_form(kind, answer):
    if answer is None:
        raise ValueError(f"EDSL has no answer to a {kind} question")
    if kind in ("rating", "choice"):
        return (AGREE if kind == "rating" else AREAS).index(answer) + 1
    if kind in ("multi", "rank"):
        return [AREAS.index(label) + 1 for label in answer]
    if kind == "allocate":
        return [next(iter(one.values())) if isinstance(one, dict) else one for one in answer]
    return answer


questions = [
    QUESTIONS[kind][0](question_name=f"q{number}", question_text=TEXTS[number], **QUESTIONS[kind][1])
    for number, kind in enumerate(KINDS)
]
agents = edsl.AgentList([edsl.Agent(name=str(n), traits={"persona": profile(n)}) for n in range(count)])
model = edsl.Model("mock", service_name="openai_compatible", base_url=url, rpm=10**7, tpm=10**10)
results = (
    edsl.Survey(questions).by(agents).by(model).run(disable_remote_inference=True, disable_remote_cache=True)
)
right = sum(
    in_our_form(kind, result.answer[f"q{number}"]) == right_answer(int(result.agent.name), number)
    for result in results
    for number, kind in enumerate(KINDS)
)
print(f"{right} right")
