"""Captures the frames of a patched module, in as many graphs as they break into."""

# A frame is an object of Dynamo's, and a module takes and returns anything.
# ruff: noqa: ANN401

import contextlib
import dataclasses
import sys
import types
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from torch import nn
from torch.fx import GraphModule

from .. import _roles
from .._routes import is_stateful
from . import outer
from .calls import Refusal
from .dynamo import entry, fullgraph, graphs, settings
from .handlers import find_guarded
from .report import ACT_FOLDER, Observer, Place, choose_place
from .rewrite import Options, rewrite
from .variables import (
    find_owner,
    is_decorator,
    is_grid,
    list_floats,
    list_stateful,
    list_variables,
)

# Code that is captured this often for one module depends on something that never
# repeats. From then on, a call that fits no capture runs as it is.
_MAX_CAPTURES = 32
# From this many on, tuples of integers are passed to it and not compiled in.
_MAX_SPECIALIZED = 6
# And from this many, floats are, as one that cannot be seen here may be what changes.
_MAX_STEADY = 24
# A capture also fails for bad arguments, and the next call may have better ones.
_MAX_FAILURES = 3

_STATEFUL = "it is a hook, or a method of an object that the model passes around"
_CUSTOM = "an autograd.Function runs as it is"

# The functions that run as they are for good, with what `explain` says of them.
uncaptured: dict[types.CodeType, tuple[str, Place | None]] = {}


def _call(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    return function(*args, **kwargs)


@contextlib.contextmanager
def _unprofiled() -> Iterator[None]:
    """`explain` watches every call, and a capture makes millions."""
    profiler = sys.getprofile()
    is_ours = getattr(profiler, "__module__", "").startswith("act_mlir")
    if is_ours:
        sys.setprofile(None)
    try:
        yield
    finally:
        if is_ours:
            sys.setprofile(profiler)


@dataclasses.dataclass
class _History:
    """Of one function's captures for one module."""

    floats: list[float]
    captures: int = 0
    failures: int = 0


class Frames:
    """The captures for one rounding. All modules of a class share theirs."""

    def __init__(self, rounding: str, observer: Observer | None = None) -> None:
        self._options = Options(rounding, observer=observer)
        self._starts: dict[type, Callable[..., Any]] = {}
        self._histories: weakref.WeakKeyDictionary[
            object, dict[types.CodeType, _History]
        ] = weakref.WeakKeyDictionary()
        self._captured: set[types.CodeType] = set()
        self._stateful: set[types.CodeType] = set()

        # Dynamo keeps the captures of one backend apart from those of all others.
        def act(module: GraphModule, inputs: Sequence[Any]) -> Callable[..., Any]:
            return self._compile(module)

        self.enter = entry.make_entry(act, self._capture)
        self.leave = entry.make_entry(None, self._capture)

    def find_start(self, cls: type) -> Callable[..., Any]:
        """Returns a `_call` for the modules of one class, from which a capture starts.

        That takes in a decorated `forward`, and one of PyTorch's own.
        """
        if cls not in self._starts:
            # Captures are kept in a list on their code, which each call searches.
            code = _call.__code__.replace(co_name=cls.__name__)
            self._starts[cls] = types.FunctionType(code, _call.__globals__)
        return self._starts[cls]

    def _capture(self, frame: Any, convert: Callable[[], Any]) -> Any:
        code = frame.f_code
        is_start = (
            code.co_qualname == _call.__qualname__ and code.co_filename == __file__
        )
        # A patch enters a capture of its own, and a built-in function needs none.
        if code.co_filename.startswith(ACT_FOLDER) and not is_start:
            return entry.skip_always(code)
        if entry.is_never_captured(frame):
            return entry.skip_once() if is_start else convert()
        if code in self._stateful or is_decorator(code):
            return entry.skip_always(code)

        variables = list(list_variables(frame))
        stateful = list_stateful(variables)
        modules = [x for x in map(find_owner, variables) if isinstance(x, nn.Module)]
        first = frame.f_locals.get(code.co_varnames[0]) if code.co_argcount else None
        is_resumed = entry.is_resumed(code)
        # What works on such objects and on no module is bookkeeping.
        if not is_resumed and (is_stateful(type(first)) or (stateful and not modules)):
            return self._give_up(code)

        floats = list_floats(variables, modules)
        histories = self._histories.setdefault(modules[0] if modules else self, {})
        history = histories.setdefault(code, _History(floats))
        if history.captures >= _MAX_CAPTURES:
            return entry.skip_once()
        self._stateful.update(function.__code__ for function in stateful)
        is_early = history.captures < _MAX_SPECIALIZED
        is_steady = history.floats == floats
        has_grid = any(map(is_grid, variables)) and not is_resumed
        try:
            with (
                _unprofiled(),
                # A symbolic float costs each call a tensor.
                settings.configure(
                    specialize_float=is_steady and history.captures < _MAX_STEADY,
                    specialize_int=is_early and has_grid,
                ),
                settings.keep_symbolic(_roles.numberings),
                settings.break_at(stateful, _STATEFUL),
                settings.break_at(settings.list_custom_backwards(), _CUSTOM),
                outer.own_capture(breaks_at_blocks=True),
            ):
                result = convert()
        except Exception as error:
            # The frame runs in PyTorch, which raises again if the fault is its own.
            cause = getattr(error, "inner_exception", error)
            reason, stack = fullgraph.describe_failure(cause) or (str(cause), ())
            note(code, reason, _choose(stack))
            history.failures += 1
            is_final = history.failures >= _MAX_FAILURES or isinstance(cause, Refusal)
            if is_final:
                history.captures = _MAX_CAPTURES
            return self._give_up(code) if is_final else entry.skip_once()

        history.captures += 1
        if result.guarded_code is not None:
            self._captured.add(code)
            if history.captures == _MAX_CAPTURES:
                note(
                    code,
                    f"it was captured {_MAX_CAPTURES} times, each for other values",
                )
            return result
        # A module may pass through Python's own code, such as a context manager's.
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if modules and package not in sys.stdlib_module_names:
            note(code, "it has no op, or a break inside a loop or a try block")
        history.captures = _MAX_CAPTURES
        return self._give_up(code)

    def _give_up(self, code: types.CodeType) -> Any:
        """A capture that fits every frame would hide those that the code has."""
        return entry.skip_once() if code in self._captured else entry.skip_always(code)

    def _compile(self, module: GraphModule) -> Callable[..., Any]:
        if place := find_guarded(module.graph):
            raise Refusal(f"the try block at {place} catches the errors of an op")
        found = graphs.find_break(module)
        rewrite(module, self._options)
        if (observer := self._options.observer) and found:
            ours = (
                each for each in (_STATEFUL, _CUSTOM, outer.ALONE) if each in found[0]
            )
            reason = next(ours, found[0].partition("\n")[0])
            row = ("the end of a graph", reason, _choose(found[1]))
            with module.graph.inserting_before(module.graph.output_node()):
                module.graph.call_function(lambda: observer.note_uncaptured(*row))
            module.recompile()
        return graphs.make_callable(module)


def _choose(stack: Sequence[Any]) -> Place | None:
    return choose_place([Place(f.filename, f.lineno, f.name) for f in stack])


def note(code: types.CodeType, reason: str, place: Place | None = None) -> None:
    own = Place(code.co_filename, code.co_firstlineno, code.co_name)
    uncaptured[code] = reason, place or choose_place([own])
