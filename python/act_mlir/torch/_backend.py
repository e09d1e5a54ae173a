"""The backend "act" of `torch.compile`, which an entry point names."""

from collections.abc import Callable, Sequence
from typing import Any, cast

from torch.fx import GraphModule

from .._definitions.functions import check_rounding
from ._capture.dynamo.graphs import make_callable
from ._capture.dynamo.names import find
from ._capture.rewrite import Options, rewrite


def compile_graph(
    module: GraphModule,
    inputs: Sequence[Any],
    mode: str = "default",
    options: dict[str, Any] | None = None,
) -> Callable[..., Any]:
    """Takes the option "rounding", and the mode "reduce-overhead" for CUDA graphs."""
    options = dict(options or {})
    rounding = options.pop("rounding", "eager")
    check_rounding(rounding)
    if options or mode not in ("default", "reduce-overhead"):
        raise ValueError(
            "the backend 'act' takes the option 'rounding' and the mode "
            f"'reduce-overhead', not {next(iter(options), mode)!r}"
        )
    has_graphs = mode == "reduce-overhead"
    rewrite(module, Options(rounding, is_traced=has_graphs))
    if has_graphs:
        record = find("torch._dynamo.lookup_backend")("cudagraphs")
        return cast(Callable[..., Any], record(module, list(inputs)))
    return make_callable(module)
