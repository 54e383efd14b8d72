"""This process's Prometheus metrics. No label names a person or a room."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
)

from context.chat.turns import State, Turn
from context.spending.usage import Usage

log = logging.getLogger(__name__)

disable_created_metrics()  # type: ignore[no-untyped-call]
REGISTRY = CollectorRegistry()
ProcessCollector(registry=REGISTRY)
_SECONDS = (0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60, 120, 300, 900)


def _histogram(name: str, meaning: str, *labels: str) -> Histogram:
    return Histogram(f"kithbot_{name}", meaning, labels, buckets=_SECONDS, registry=REGISTRY)


def _counter(name: str, meaning: str, *labels: str) -> Counter:
    return Counter(f"kithbot_{name}", meaning, labels, registry=REGISTRY)


_TURNS = _histogram("turn_seconds", "From a message to the end of its turn.", "kind", "state")
JOBS = _histogram("job_seconds", "Runs of the engine's jobs.", "job", "outcome")
MODEL_CALLS = _histogram("model_call_seconds", "Tries at a model.", "model", "purpose", "outcome")
LOOP_STALLS = _histogram("loop_stall_seconds", "Stalls of the event loop of over 250 ms.")
_TOKENS = _counter("model_tokens", "Cached tokens are part of the prompt's.", "model", "kind")
SET_ASIDE = _counter("set_aside", "Work that kept failing, and is no longer tried.", "kind")
LIMITED = _counter("limited_messages", "Messages over the rate limit.", "kind")
_DOLLARS = _counter("model_cost_dollars", "Where the model's price is known.", "model")


@contextmanager
def timed(histogram: Histogram, *labels: str) -> Iterator[None]:
    """Time a block. Its outcome is added as the last label: ok, error, or cancelled."""
    started, outcome = time.perf_counter(), "cancelled"
    try:
        yield
        outcome = "ok"
    except Exception:
        outcome = "error"
        raise
    finally:
        histogram.labels(*labels, outcome).observe(time.perf_counter() - started)


def turn_ended(turn: Turn, state: State, now: datetime) -> None:
    """Record and log how long a turn took, from when its message was sent."""
    seconds = max((now - turn.sent_at).total_seconds(), 0)
    _TURNS.labels(turn.kind, state).observe(seconds)
    log.info("A %s turn is %s after %.1f s", turn.kind, state, seconds)


def count_usage(used: Usage) -> None:
    _TOKENS.labels(used.model, "prompt").inc(used.prompt_tokens)
    _TOKENS.labels(used.model, "cached").inc(used.cached_tokens)
    _TOKENS.labels(used.model, "completion").inc(used.completion_tokens)
    _DOLLARS.labels(used.model).inc(used.cost_usd or 0)
