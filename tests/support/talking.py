"""Groups that talk on the loopback server, and what they are heard to say."""

import re
import zlib

from helpers import study

TOPIC = "Should the town close its centre to cars?"


def is_a_turn(seen):
    return not seen.labels


def mark(seen, choice=0):
    """Words that name their speaker, and that no other turn has."""
    return f"I am <{seen.persona}:{zlib.crc32(repr((seen.prompt, seen.body.get('seed'), choice)).encode())}>."


def speak(seen):
    return [mark(seen, choice) for choice in range(seen.n)] if is_a_turn(seen) else None


def marks(text):
    return re.findall(r"I am <p\d+:\d+>\.", text)


def talking(server, count=6, discussion=None, **more):
    """A control and a discussion in threes over two rounds."""
    table = {"topic": TOPIC, "size": 3, "rounds": 2} | (discussion or {})
    return study(server, count, 2, **{"conditions": {"before": {}, "after": {"discussion": table}}} | more)


def groups_of(run, condition="after"):
    turns = run.turns()
    return turns[turns.condition == condition].groupby("group").persona.agg(frozenset).to_dict()


def said(run):
    return run.turns().drop(columns="sample").to_dict("split")["data"]


def answered(run):
    return run.answers().drop(columns="sample").to_csv()
