"""Runs jobs in worker processes, any of which may die or hang."""

import multiprocessing
import os
import pickle
from collections import deque
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

Job = TypeVar("Job")
Value = TypeVar("Value")

# Workers wait for each other, so one that hangs silences them all.
_SILENCE_SECONDS = 300


class WorkerError(Exception):
    pass


def _serve(connection: Connection, start: Callable[[], Callable[[Any], Any]]) -> None:
    # Otherwise each lock that a library makes is a file, which a killed worker leaks.
    multiprocessing.set_start_method("fork", force=True)
    try:
        work = start()
        connection.send(None)
        while True:
            connection.send(work(connection.recv()))
    except Exception as error:
        try:
            connection.send(pickle.loads(pickle.dumps(error)))
        except Exception:
            connection.send(WorkerError(repr(error)))
    finally:
        # Destructors may hang on a broken device.
        os._exit(1)


def _receive(connection: Connection) -> Any:  # noqa: ANN401
    try:
        if not connection.poll(_SILENCE_SECONDS):
            return WorkerError("its process hung")
        return connection.recv()
    except (EOFError, OSError):
        return WorkerError("its process died")


def _run_round(
    jobs: deque[Job], start: Callable[[], Callable[[Job], Value]], count: int
) -> Iterator[tuple[Job, Value | Exception]]:
    context = multiprocessing.get_context("spawn")
    processes, connections = [], []
    try:
        for _ in range(count):
            ours, theirs = context.Pipe()
            processes.append(context.Process(target=_serve, args=(theirs, start)))
            processes[-1].start()
            theirs.close()
            connections.append(ours)
        # Starting uses the device, so no job begins until all have started.
        errors = {connection: _receive(connection) for connection in connections}
        idle = [connection for connection, error in errors.items() if error is None]
        if not idle:
            raise WorkerError(f"no worker could start: {errors[connections[0]]!r}")

        busy: dict[Any, Job] = {}
        enough = len(idle) / 2
        while True:
            while idle and jobs and len(idle) + len(busy) >= enough:
                connection = idle.pop()
                busy[connection] = jobs.popleft()
                connection.send(busy[connection])
            if not busy:
                return
            ready: list[Any] = wait(busy, _SILENCE_SECONDS)
            if not ready:
                yield from ((job, WorkerError("it hung")) for job in busy.values())
                return
            for connection in ready:
                value = _receive(connection)
                if not isinstance(value, Exception):
                    idle.append(connection)
                yield busy.pop(connection), value
    finally:
        for process in processes:
            process.kill()
        for process in processes:
            process.join()


def run_jobs(
    jobs: deque[Job], start: Callable[[], Callable[[Job], Value]], workers: int
) -> Iterator[tuple[Job, Value | Exception]]:
    """Yields each job with its value or its exception. The caller may add jobs.

    `start` runs once in each worker, and returns what does a job. An exception ends
    its worker, and new ones start when fewer than half are left. With no `workers`,
    jobs run in this process.
    """
    if workers == 0 and jobs:
        work = start()
        while jobs:
            job = jobs.popleft()
            yield job, work(job)
    while jobs:
        yield from _run_round(jobs, start, min(workers, len(jobs)))
