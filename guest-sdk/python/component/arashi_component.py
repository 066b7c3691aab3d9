"""The module that componentize-py starts from. It imports the plugin, and implements the WIT's exports.

Its top level runs once, in the build. What is then in memory is the state in which every instance begins.
"""

import gc
import importlib
import random
import sys
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from componentize_py_types import Err
from wit_world.imports.host import report_panic

import arashi_archive
from arashi import exports, host, logs, metrics, report, wire
from arashi.errors import Fatal
from arashi.kinds.aggregator import FoldDriver
from arashi.kinds.base import Driver
from arashi.kinds.bolt import KeyedDriver
from arashi.kinds.sink import SinkDriver
from arashi.kinds.spout import SpoutDriver
from arashi_bindings import (
    Imports,
    lift_batch,
    lift_call,
    lift_column,
    lift_numbers,
    lower_column,
    lower_description,
    lower_effects,
    lower_polled,
    lower_results,
)

P = ParamSpec("P")
R = TypeVar("R")
D = TypeVar("D", bound=Driver)

# Where componentize-py mounts the standard library, and the folders that the builder gives it.
LIBRARY, SDK, PLUGIN, PACKAGES = "/python", "/0", "/1", "/2"

_said_in_build: list[str] = []
_opened: list[Driver] = []


def _log(level: wire.Level, message: str) -> None:
    if host.connected is None:
        _said_in_build.append(message)
    else:
        host.connected.log(level, message)


_streams = logs.redirect(_log)


def _load_plugin() -> None:
    """Leaves the builder what the plugin printed, and why it failed if it did."""
    sys.dont_write_bytecode = True
    arashi_archive.install([LIBRARY, PLUGIN, PACKAGES])
    try:
        with open(f"{SDK}/module.txt", encoding="utf-8") as file:
            importlib.import_module(file.read())
        exports.check()
    except BaseException as error:
        with open(f"{SDK}/failure.txt", "w", encoding="utf-8") as file:
            file.write(report.to_wire(error).message if type(error) is Fatal else report.with_traceback(error))
        raise
    finally:
        for stream in _streams:
            stream.end_line()
        with open(f"{SDK}/said.txt", "w", encoding="utf-8") as file:
            file.writelines(f"{line}\n" for line in _said_in_build)
    _said_in_build.clear()
    metrics.forget()
    # Collections then skip the snapshot's objects, whose pages all instances share until they are written.
    gc.collect()
    gc.freeze()


def _entered(function: Callable[P, R]) -> Callable[P, R]:
    @wraps(function)
    def call(*arguments: P.args, **named: P.kwargs) -> R:
        if host.connected is None:
            host.connected = Imports()
            # Every instance would otherwise go on from the build's seed.
            random.seed()
        try:
            return function(*arguments, **named)
        except MemoryError as error:
            # A trap, so that the host goes on with a new instance.
            report_panic("it ran out of memory", report.with_traceback(error))
            raise
        except (Exception, SystemExit) as error:
            failure = report.to_wire(error)
        finally:
            metrics.flush()
            for stream in _streams:
                stream.end_line()
        raise Err(failure.message if function.__name__ == "describe" else failure)

    return call


def _open(name: str, task: wire.Task) -> None:
    driver = exports.start(name, task.config)
    driver.open(task)
    _opened[:] = [driver]


def _driver(kind: type[D]) -> D:
    if not _opened or not isinstance(_opened[0], kind):
        raise Fatal("the host called an export that it has not opened")
    return _opened[0]


class Catalog:
    def entries(self) -> list[wire.Entry]:
        return exports.entries()

    @_entered
    def describe(self, name: str, config: str) -> wire.Description:
        return lower_description(exports.start(name, config).setup._description)


class Opens:
    @_entered
    def open(self, name: str, task: wire.Task) -> None:
        _open(name, task)


class Bolt(Opens):
    @_entered
    def execute(self, call: Any) -> wire.Effects:
        return lower_effects(_driver(KeyedDriver).execute(lift_call(call)))


class Sink(Opens):
    @_entered
    def deliver(self, input: int, tuples: wire.Batch, id: wire.DeliveryId) -> wire.Effects:
        return _driver(SinkDriver).deliver(input, lift_batch(tuples), id)


class Aggregator(Opens):
    @_entered
    def add(self, accumulators: wire.Column, groups: bytes, tuples: wire.Batch) -> wire.Column:
        add = _driver(FoldDriver).add
        return lower_column(add(lift_column(accumulators), lift_numbers(groups), lift_batch(tuples)))

    @_entered
    def merge(self, accumulators: wire.Column, groups: bytes, others: wire.Column) -> wire.Column:
        merge = _driver(FoldDriver).merge
        return lower_column(merge(lift_column(accumulators), lift_numbers(groups), lift_column(others)))

    @_entered
    def result(self, accumulators: wire.Column) -> wire.Results:
        return lower_results(_driver(FoldDriver).result(lift_column(accumulators)))


class Spout:
    @_entered
    def open(self, name: str, task: wire.Task, positions: list[wire.Position]) -> list[str]:
        _open(name, task)
        return _driver(SpoutDriver).resume(positions)

    @_entered
    def next(self, max_rows: int) -> wire.Polled:
        return lower_polled(_driver(SpoutDriver).next(max_rows))

    @_entered
    def settle(self, verdicts: list[wire.Verdict]) -> None:
        for verdict in verdicts:
            lift_column(verdict.ids)
        _driver(SpoutDriver).settle(verdicts)


_load_plugin()
