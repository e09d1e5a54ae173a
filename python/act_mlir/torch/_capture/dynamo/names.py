"""Dynamo's private names, each with the feature that needs it.

Each is looked up where it is used, so that a PyTorch without it loses no other
feature.
"""

# Dynamo's objects have no public types.
# ruff: noqa: ANN401

import pkgutil
from typing import Any

import torch
import torch._dynamo

FUNCTION_MODES = (
    "torch._dynamo.variables.torch_function.torch_function_mode_stack_state_mgr"
)
RANDOM_VARIABLE = "torch._dynamo.variables.misc.RandomVariable"
SIZE_SOURCE = "torch._dynamo.source.TensorPropertySource"

NAMES = {
    "torch._dynamo.config": "all",
    "torch.fx.experimental._config": "all",
    "torch._dispatch.python.enable_python_dispatcher": "all",
    "torch._C._set_grad_enabled": "all",
    "torch.amp._enter_autocast": "all",
    "torch.amp._exit_autocast": "all",
    "torch._ops.HigherOrderOperator": "all",
    "torch._dynamo.convert_frame.fullgraph_capture": "fuse",
    "torch._dynamo.utils.get_metrics_context": "fuse",
    FUNCTION_MODES: "fuse",
    RANDOM_VARIABLE: "all",
    SIZE_SOURCE: "all",
    "torch._dynamo.bytecode_transformation.create_call_function": "all",
    "torch._dynamo.utils.dynamo_timed": "fuse",
    "torch._dynamo.exc.Unsupported": "fuse",
    "torch._dynamo.exc.TorchDynamoException": "fuse",
    "torch.nn.utils.stateless._reparametrize_module": "transforms of modules",
    "torch._subclasses.FakeTensorMode": "transforms",
    "torch._dynamo.lookup_backend": "the mode 'reduce-overhead'",
    "torch._dynamo.optimize": "patch",
    "torch._dynamo.trace_rules.check": "patch",
    "torch._dynamo.convert_frame.has_tensor_in_frame": "patch",
    "torch._dynamo.resume_execution.TORCH_DYNAMO_RESUME_IN_PREFIX": "patch",
    "torch._dynamo.types.ConvertFrameReturn": "patch",
    "torch._dynamo.types.GuardedCode": "patch",
    "torch._dynamo.types.wrap_guarded_code": "patch",
    "torch._dynamo.guards.GuardManagerWrapper": "patch",
    "torch._dynamo.utils.orig_code_map": "patch",
    "torch._dynamo.convert_frame.input_codes": "patch",
    "torch._dynamo.eval_frame.skip_code": "patch",
    "torch._guards.CompileId": "patch",
    "torch._C._dynamo.eval_frame.set_eval_frame": "patch",
    "torch._dynamo.comptime.comptime": "patch, and an outer torch.compile",
}


def find(name: str) -> Any:
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise NotImplementedError(
            f"PyTorch {torch.__version__} has no {name}, which act needs for "
            f"{NAMES[name]}; upgrade act-mlir"
        ) from error
