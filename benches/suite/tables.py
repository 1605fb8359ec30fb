"""The sections of docs/performance.md that come from the workloads."""

import textwrap

from .catalogue import CASES, CONTENDERS, MULDIV_BYTES, OURS, ROOFLINE, THREADS
from .markdown import MISSING, duration, table, times
from .results import DEFAULT, ONE_THREAD, TUNED, Results

COMPILING_PEERS = ("numba", "torch_compile", "jax")


def sections(results: Results) -> dict[str, str]:
    return {
        "summary": summary(results),
        "best-peer": against_the_best_peer(results),
        "default": every_contender(results, DEFAULT),
        "tuned": every_contender(results, TUNED),
        "threads": threads(results),
        "first-call": first_calls(results),
        "workloads": workloads(results),
    }


def problem_section(results: Results, noun: str) -> str:
    """A table of one family of problems, under their mean."""
    averaged = results.workloads
    mean = times(results.speedup(DEFAULT, results.peers, *averaged))
    lead = (
        f"Over the {len(averaged)} {noun}, tensor-fn's speed is **{mean}** that of each one's best"
        " peer, as a geometric mean."
    )
    tables = f"{every_contender(results, DEFAULT, True)}\n\n{workloads(results)}"
    return f"{textwrap.fill(lead, 100)}\n\n{tables}"


def summary(results: Results) -> str:
    def mean(setup: str, rivals: list[str]) -> str:
        return f"**{times(results.speedup(setup, rivals, *results.averaged))}**"

    lines = [
        (
            f"Over {len(results.averaged)} workloads, tensor-fn's speed is"
            f" {mean(DEFAULT, results.peers)} that of each workload's best peer, as a geometric"
            f" mean, and {mean(DEFAULT, ['candle'])} candle's."
        ),
        f"With the allocator tuned for all, it is {mean(TUNED, results.peers)} the best peers'.",
        f"With the default allocator, {losses(results, DEFAULT)}.",
        f"With the tuned one, {losses(results, TUNED)}.",
    ]
    share = results.speedup(DEFAULT, [ROOFLINE], "muldiv")
    if share and (limit := results.seconds(DEFAULT, ROOFLINE, "muldiv")):
        lines.append(
            f"`muldiv` reaches {share:.0%} of the roofline, which is {duration(limit)},"
            f" or {MULDIV_BYTES / limit / 1e9:.0f} GB/s."
        )
    return "\n".join(textwrap.fill(f"- {line}", 100, subsequent_indent="  ") for line in lines)


def losses(results: Results, setup: str) -> str:
    lost = [
        f"`{workload}` ({times(ratio)} the speed of {CONTENDERS[peer]})"
        for workload in results.workloads
        if (peer := results.best_peer(setup, workload))
        and (ratio := results.speedup(setup, results.peers, workload))
        and ratio < 1
    ]
    return f"it loses on {', '.join(lost)}" if lost else "it loses on no workload"


def speed(results: Results, setup: str, workload: str) -> str:
    ratio = results.speedup(setup, results.peers, workload)
    return times(ratio) + (" (loss)" if ratio and ratio < 1 else "")


def against_the_best_peer(results: Results) -> str:
    def cells(setup: str, workload: str) -> list[str]:
        peer = results.best_peer(setup, workload)
        theirs = peer and f"{duration(results.seconds(setup, peer, workload))} {CONTENDERS[peer]}"
        ours = duration(results.seconds(setup, OURS, workload))
        return [ours, theirs or MISSING, speed(results, setup, workload)]

    header = ["Workload", "tensor-fn", "Best peer", "Speed"]
    header += ["tensor-fn, tuned", "Best peer, tuned", "Speed, tuned"]
    rows = ([f"`{name}`", *cells(DEFAULT, name), *cells(TUNED, name)] for name in results.workloads)
    return table(header, rows)


def every_contender(results: Results, setup: str, with_speed: bool = False) -> str:
    contenders = [name for name in results.contenders if name != ROOFLINE]

    def row(workload: str) -> list[str]:
        seconds = [results.seconds(setup, name, workload) for name in contenders]
        best = min(filter(None, seconds), default=0)
        cells = (f"**{duration(time)}**" if time == best else duration(time) for time in seconds)
        speeds = [speed(results, setup, workload)] * with_speed
        return [f"`{workload}`", *speeds, *cells]

    header = ["Workload", *["Speed"] * with_speed, *(CONTENDERS[name] for name in contenders)]
    return table(header, map(row, results.workloads))


def threads(results: Results) -> str:
    def row(workload: str) -> list[str]:
        seconds = (results.seconds(setup, OURS, workload) for setup in (ONE_THREAD, DEFAULT))
        return [f"`{workload}`", *map(duration, seconds), times(results.scaling(workload))]

    header = ["Workload", "1 thread", f"{THREADS} threads", "Gain"]
    return table(header, map(row, results.workloads))


def first_calls(results: Results) -> str:
    contenders = (OURS, *COMPILING_PEERS)

    def row(workload: str) -> list[str]:
        calls = (results.first_call(name, workload) for name in contenders)
        return [
            f"`{workload}`",
            *(duration(call.first_seconds if call else None) for call in calls),
        ]

    header = ["Workload", *(CONTENDERS[name] for name in contenders)]
    return table(header, map(row, results.workloads))


def workloads(results: Results) -> str:
    def row(workload: str) -> list[str]:
        call = results.first_call(OURS, workload)
        return [f"`{workload}`", CASES[workload], f"{call.error:.1g}" if call else MISSING]

    header = ["Workload", "What it computes", "tensor-fn's error"]
    return table(header, map(row, results.workloads), text_columns=2)
