"""Named things of one sort, such as the kinds of backend, each imported when it is first wanted."""

from collections.abc import Mapping
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from agentsim.errors import AgentsimError, InputError, unknown


class Registry:
    """`built_in` maps each name to "module:object". Other packages add names in the entry-point `group`."""

    def __init__(self, what: str, built_in: Mapping[str, str], group: str | None = None) -> None:
        self.built_in = built_in
        self._what, self._group = what, group
        self._loaded: dict[str, Any] = {}

    def add(self, name: str, entry: object) -> None:
        """Register an entry from Python. A notebook may define its own again, but not a built-in one."""
        if name in self.built_in:
            raise InputError(f"there is already a {self._what} named {name!r}; choose another name")
        self._loaded[name] = entry

    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.built_in, *self._loaded, *(point.name for point in self._points())]))

    def __getitem__(self, name: object) -> Any:
        if not isinstance(name, str):
            raise unknown(self._what, name, self.names())
        if name in self._loaded:
            return self._loaded[name]
        if name in self.built_in:
            self._loaded[name] = EntryPoint(name, self.built_in[name], "").load()
            return self._loaded[name]
        point = only_entry_point(self._points(), name, self._what)
        if point is None:
            raise unknown(self._what, name, self.names())
        self._loaded[name] = load_entry_point(point)
        return self._loaded[name]

    def _points(self) -> list[EntryPoint]:
        return list(entry_points(group=self._group)) if self._group else []


def only_entry_point(points: list[EntryPoint], name: str, what: str) -> EntryPoint | None:
    """Where two packages claim one name, neither is guessed to be the one that is meant."""
    claims = {point.value: point for point in points if point.name == name}
    if len(claims) > 1:
        raise AgentsimError(
            f"the {what} {name!r} is offered by {' and '.join(sorted(claims))}; uninstall one"
        )
    return next(iter(claims.values()), None)


def load_entry_point(point: EntryPoint) -> Any:
    try:
        return point.load()
    except Exception as error:
        raise AgentsimError(
            f"the plug-in {point.value} cannot be loaded ({error}); mend or uninstall it"
        ) from error
