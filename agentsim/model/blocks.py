"""Blocks: runs of items that share a stimulus, a rule or a random order."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from math import prod
from typing import Annotated

from pydantic import Field, StrictInt

from agentsim.errors import InputError, check_known
from agentsim.model.item import Item
from agentsim.model.logic import ShowIf
from agentsim.util import limits
from agentsim.util.settings import ONE_OR_SEVERAL, Settings


class Block(Settings):
    """Its members are the items that name it as their `block`, and the blocks that name it as `parent`.

    `shuffle` puts them in a random order for each persona, and `pick` shows only so many of them. Those
    in `anchored` keep their place, and are always shown. With `flip`, half of the personas see its items'
    options in reverse, and blocks with the same word there are reversed for the same personas.
    `within` repeats the block for every combination of those factors' levels.
    """

    stimulus: str | None = Field(None, max_length=limits.TEXT_CHARACTERS)
    show_if: ShowIf | None = None
    parent: str | None = None
    shuffle: bool = False
    pick: StrictInt | None = Field(None, ge=1)
    anchored: Annotated[tuple[str, ...], ONE_OR_SEVERAL] = ()
    flip: str | None = None
    within: Annotated[tuple[str, ...], ONE_OR_SEVERAL] = ()


def enclosing(name: str | None, blocks: Mapping[str, Block]) -> tuple[str, ...]:
    """A block and those around it, outermost first."""
    names: list[str] = []
    while name is not None:
        check_known("block", [name], blocks)
        if name in names or len(names) >= limits.BLOCK_DEPTH:
            raise InputError(f"the block {name!r} lies within itself, or too deep; mend its parent")
        names.insert(0, name)
        name = blocks[name].parent
    return tuple(names)


def check_blocks(items: Sequence[Item], blocks: Mapping[str, Block]) -> None:
    begun: set[str] = set()
    before: tuple[str, ...] = ()
    for item in items:
        around = enclosing(item.block, blocks)
        if resumed := begun & set(around) - set(before):
            raise InputError(f"item {item.id!r} stands apart from the block {min(resumed)!r}; move it there")
        begun.update(around)
        before = around
    if unused := blocks.keys() - begun:
        raise InputError(f'the block {min(unused)!r} has no items; give some block = "{min(unused)}"')
    _check_anchors(items, blocks)


def _check_anchors(items: Sequence[Item], blocks: Mapping[str, Block]) -> None:
    for name, block in blocks.items():
        if block.anchored:
            members = [item.id for item in items if item.block == name]
            members += [own for own, inner in blocks.items() if inner.parent == name]
            check_known(f"member of {name} in anchored", block.anchored, members)


def repeated_within(
    items: Sequence[Item], blocks: Mapping[str, Block], factors: Mapping[str, Mapping[str, str]]
) -> tuple[list[Item], dict[str, Block]]:
    """With a copy of each item or block that has `within` for every cell, the cells in a random order."""
    items, blocks = list(items), dict(blocks)
    for place, item in enumerate(items):
        if item.within:
            name = f"{item.id} at each level"
            blocks[name] = Block(parent=item.block, within=item.within)
            items[place] = item.unchecked(block=name, within=())
    while name := next((name for name, block in blocks.items() if block.within), ""):
        check_known("factor in within", blocks[name].within, factors)
        inside = [place for place, item in enumerate(items) if name in enclosing(item.block, blocks)]
        span = slice(inside[0], inside[-1] + 1)
        items[span] = _copies(name, items[span], blocks, factors)
    return items, blocks


def _copies(
    name: str, items: list[Item], blocks: dict[str, Block], factors: Mapping[str, Mapping[str, str]]
) -> Iterator[Item]:
    """The block becomes the parent of its own copies."""
    whole = blocks[name]
    if len(items) * prod(len(factors[factor]) for factor in whole.within) > limits.ITEMS:
        raise InputError(f"within would make over {limits.ITEMS:,} items; vary some factors between personas")
    inner = {own: block for own, block in blocks.items() if name in enclosing(own, blocks)}
    inner[name] = whole.unchecked(within=(), parent=None)
    for own in inner:
        del blocks[own]
    blocks[name] = Block(parent=whole.parent, shuffle=True)
    for cell in product(*(factors[factor] for factor in whole.within)):
        ending = "_" + "_".join(map(_short, cell, (factors[factor] for factor in whole.within)))
        for own, block in inner.items():
            blocks[own + ending] = block.unchecked(
                parent=block.parent + ending if block.parent else name,
                anchored=tuple(member + ending for member in block.anchored),
            )
        for item in items:
            yield item.unchecked(
                id=item.id + ending,
                outcome=item.outcome or item.id,
                block=f"{item.block}{ending}",
                levels=(item.levels or {}) | dict(zip(whole.within, cell, strict=True)),
            )


def _short(level: str, levels: Mapping[str, str]) -> str:
    """The level's name where all of them suit a column's name, and otherwise its number."""
    if all(name.replace("_", "").isalnum() and len(name) <= 20 for name in levels):
        return level
    return str(list(levels).index(level) + 1)
