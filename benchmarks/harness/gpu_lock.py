"""Lets one process at a time use the GPU, while the others compile.

A process holds the lock for all that it runs, autotuning included, and lends it out
while Triton or `torch.compile` generates code. It is a lock on a file, so that a
process that dies gives it back.
"""

import contextlib
import fcntl
from collections.abc import Iterator
from pathlib import Path

import torch
import triton
from torch._dynamo.callback import CallbackArgs, CallbackTrigger, callback_handler

# What a process that waits may keep of memory that it does not use.
_IDLE_BYTES = 1 << 30
_CODE_GENERATION = (CallbackTrigger.DYNAMO, CallbackTrigger.LAZY_BACKWARD)


class GpuLock:
    def __init__(self, path: Path) -> None:
        self._file = path.open("w")
        self._is_held = False
        self._watch_triton()

    def _acquire(self) -> None:
        fcntl.flock(self._file, fcntl.LOCK_EX)
        self._is_held = True

    def _release(self) -> None:
        try:
            torch.cuda.synchronize()
            idle = torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
            if idle > _IDLE_BYTES:
                torch.cuda.empty_cache()
        finally:
            fcntl.flock(self._file, fcntl.LOCK_UN)
            self._is_held = False

    @contextlib.contextmanager
    def hold(self) -> Iterator[None]:
        def on_start(event: CallbackArgs) -> None:
            if event.callback_trigger in _CODE_GENERATION:
                self._release()

        def on_end(_: CallbackArgs) -> None:
            self._acquire()

        callback_handler.register_start_callback(on_start)
        callback_handler.register_end_callback(on_end)
        self._acquire()
        try:
            yield
        except BaseException:
            # On a broken device this fails too, which must not hide who broke it.
            with contextlib.suppress(RuntimeError):
                self._release()
            raise
        else:
            self._release()
        finally:
            callback_handler.remove_start_callback(on_start)
            callback_handler.remove_end_callback(on_end)

    @contextlib.contextmanager
    def lend(self) -> Iterator[None]:
        if not self._is_held:
            yield
            return
        self._release()
        try:
            yield
        finally:
            self._acquire()

    def _watch_triton(self) -> None:
        # Triton's own hooks come before it builds a kernel's launcher with the C
        # compiler, and leave out a compilation that fails.
        compile_kernel = triton.JITFunction._do_compile

        def compile_unlocked(*args: object, **kwargs: object) -> object:
            with self.lend():
                kernel = compile_kernel(*args, **kwargs)
                kernel._init_handles()
                return kernel

        triton.JITFunction._do_compile = compile_unlocked
