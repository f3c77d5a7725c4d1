"""Joining the run files of shards into one."""

from collections.abc import Sequence
from pathlib import Path

from agentsim.engine.enrolment import versions
from agentsim.engine.execution import Shard
from agentsim.errors import InputError, listing
from agentsim.model.condition import Condition, Simulated
from agentsim.model.sameness import differences
from agentsim.store.merging import copy_runs
from agentsim.store.reader import open_reader
from agentsim.store.writer import open_writer
from agentsim.util.files import new_file


def merge_runs(sources: Sequence[Path], target: Path, partial: bool) -> None:
    conditions = _agreed_conditions(sources, partial)
    with new_file(target, replace=False) as draft, open_writer(draft) as store:
        copy_runs(store, sources)
        for condition in conditions:
            store.define(condition)
        store.add_collection(versions(), {"merged": [source.name for source in sources]})
        store.commit()


def _agreed_conditions(sources: Sequence[Path], partial: bool) -> list[Condition]:
    conditions: dict[str, Condition] = {}
    models: dict[tuple[str, str], str] = {}
    shards = []
    for source in sources:
        with open_reader(source) as store:
            own, resolved, shard = store.conditions(), store.resolved_models(), store.shard()
        if shard:
            shards.append(Shard.of(shard))
        for condition in own:
            first = conditions.setdefault(condition.name, condition)
            unlike = differences(first, condition)
            if [one.name for one in condition.instruments] != [one.name for one in first.instruments]:
                unlike.append("the instruments differ")
            if unlike:
                raise InputError(
                    f"{source} is not of the same study: in condition {condition.name!r}, {'; '.join(unlike)}"
                )
            conditions[condition.name] = max(first, condition, key=lambda one: one.repeats)
        for key, model in resolved.items():
            earlier = models.setdefault(key, model)
            if earlier != model and not _are_one(earlier, model, [*own, *conditions.values()]):
                raise InputError(
                    f"{source} was answered by {model}, and another shard by {models[key]}; run it again"
                )
    count = max((shard.count for shard in shards), default=0)
    absent = [f"{number}/{count}" for number in range(1, count + 1) if Shard(number, count) not in shards]
    if absent and not partial:
        raise InputError(f"the shards {listing(absent)} are not among the files; add them, or use --partial")
    return list(conditions.values())


def _are_one(reported: str, other: str, conditions: list[Condition]) -> bool:
    simulated = [condition for condition in conditions if isinstance(condition, Simulated)]
    return any(model and model.is_one(reported, other) for c in simulated for model in (c.model, c.writer))
