"""How often `deliberation` clears a talk that does nothing, and finds one that does."""

import sys
import tempfile
from collections import Counter
from pathlib import Path

from agentsim.analysis.registry import find

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/support"))
from deliberating import Poll

RUNS = 200
DESIGNS = {
    "10 groups of 6, 3 items": {},
    "10 groups of 6, alike": {"alike": "party"},
    "10 groups of 6, mixed": {"mixed": "party"},
    "10 groups of 6, answers mostly noise": {"noise": 2},
    "8 groups of 4, 1 item": {"groups": 8, "size": 4, "items": 1},
}
EFFECTS = {
    "no effect": lambda views, means: views,
    "a pull of 30% toward the group's mean": lambda views, means: views + 0.3 * (means - views),
    "a pull of 50%": lambda views, means: (views + means) / 2,
}


def main() -> None:
    for design, keys in DESIGNS.items():
        with tempfile.TemporaryDirectory() as folder:
            poll = Poll(Path(folder) / "run.db", **keys)
            for name, effect in EFFECTS.items():
                runs = RUNS if name == "no effect" else RUNS // 5
                results = (find("deliberation").apply(poll.answers(seed, effect), {}) for seed in range(runs))
                outcomes = Counter(result.verdicts[0].outcome for result in results)
                print(f"{design}, {name}: {dict(outcomes)} of {runs}", flush=True)
