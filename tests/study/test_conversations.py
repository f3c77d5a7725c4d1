import asyncio

import pytest
from helpers import instrument

import agentsim
from agentsim import Agent, InputError


def counting(seen):
    return f"<think>Hm.</think>That makes {len(seen.body['messages']) // 2}." if not seen.labels else None


@pytest.fixture
def agent(server):
    server.behave = counting
    return Agent("You are [p1].", server.backend())


def test_an_agent_remembers_its_conversation(agent, server):
    chat = agent.conversation()
    assert [chat.ask("One?"), asyncio.run(chat.aask("Two?"))] == ["That makes 1.", "That makes 2."]
    assert [one["content"] for one in server.seen[1].body["messages"][1:]] == [
        "One?",
        "That makes 1.",
        "Two?",
    ]
    assert chat.history == [("One?", "That makes 1."), ("Two?", "That makes 2.")]
    assert agent.conversation().history == []


def test_a_stored_conversation_goes_on_and_is_never_bought_twice(agent, server, db):
    agent.conversation(db).ask("One?")
    assert agent.conversation(db).ask("Two?") == "That makes 2."
    rerun = agent.conversation(db)
    assert [rerun.ask(question)[-2] for question in ("One?", "Two?", "Three?")] == ["1", "2", "3"]
    assert len(server.seen) == 3

    changed, branch = agent.conversation(db), agent.conversation(db, name="branch")
    assert changed.ask("One?") == branch.ask("One?") and len(server.seen) == 3
    with pytest.raises(InputError, match="went on otherwise"):
        changed.ask("Else?")
    with pytest.raises(InputError, match="another persona"):
        Agent("You are [p2].", server.backend()).conversation(db)

    run = agentsim.open(db)
    turns = run.turns().query("condition == 'conversation'").fillna({"persona": ""})
    assert turns[["round", "persona", "text"]].to_numpy().tolist()[2:4] == [
        [2, "", "Two?"],
        [2, "agent", "That makes 2."],
    ]
    assert "conversation: 3 turns in a conversation." in str(run.status())
    with pytest.raises(InputError, match="only conversations"):
        run.answers()
    for suffix in ("csv", "parquet"):
        run.export(db.with_suffix(f".{suffix}"), "turns")
    assert "That makes 3." in db.with_suffix(".csv").read_text()
    replayed = Agent("You are [p1].", {"kind": "replay", "path": db}).conversation()
    assert [replayed.ask("One?"), replayed.ask("Two?")] == ["That makes 1.", "That makes 2."]
    assert agent.take(instrument(2), path=db).answers().value.count() == 2
    assert len(run.turns()) == 8 and len(server.seen) == 4


def test_an_empty_reply_is_asked_again_and_never_joins_the_history(agent, server):
    server.behave = lambda seen: "" if len(server.seen) != 2 else "Here."
    chat = agent.conversation()
    assert chat.ask("One?") == "Here."
    with pytest.raises(InputError, match="said nothing"):
        chat.ask("Two?")
    assert chat.history == [("One?", "Here.")]
