"""`watch`: run a training script on probes, and judge each update that it makes."""

import linecache
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from tdcheck.checks.agents import bootstraps, following, keeper, launching, networks, tables
from tdcheck.checks.agents.accounts import Account
from tdcheck.checks.agents.describing import NAMES
from tdcheck.checks.agents.experience import gather
from tdcheck.checks.agents.hints import HINTS
from tdcheck.checks.agents.inside.journal import Update
from tdcheck.checks.agents.launching import Journal
from tdcheck.checks.agents.records import Family, Found, Tally, WatchResult, WatchWitness
from tdcheck.checks.agents.verdicts import Finding, Verdict, finding
from tdcheck.checks.results import provenance
from tdcheck.theory.errors import InputError
from tdcheck.theory.numbers import rational
from tdcheck.theory.options import Given, read

OUT_OF_SCOPE = "policy losses, exploration, the optimiser, and the weights of rows"
HALF_PRECISION = "Rounding in half precision would hide a fault. Switch it off for this run."
AUDIT = "`tdcheck audit` checks a target or a loss that is a function, in any library."


def watch(
    script: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    *,
    python: str | os.PathLike[str] | None = None,
    algorithm: Family | None = None,
    discount: Given | None = None,
    n_step: int | None = None,
    lam: Given | None = None,
    target_period: int | None = None,
    table: str | None = None,
    updates: int | None = None,
    timeout: Given = 300,
    seed: int = 0,
    progress: Callable[[float, str], None] | None = None,
) -> WatchResult:
    """Check a training script as it stands.

    `script` is a file, or what would follow `python`: a file or `-m` and a module, then arguments.
    `algorithm`, `discount`, `n_step`, `lam` and `target_period` say what was meant, and a
    difference is then a fault. A script that fails raises `InputError`, with its traceback.
    """
    began = time.perf_counter()
    command = _command(script)
    if algorithm is not None and algorithm not in NAMES:
        raise InputError(f"--algorithm must be one of {', '.join(NAMES)}, not {algorithm}")
    meant = Found(
        family=algorithm,
        discount=None if discount is None else _discount(discount),
        n_step=None if n_step is None else read("n_step", n_step),
        lam=None if lam is None else float(read("lam", lam)),
        target_period=read("target_period", target_period),
    )
    seed, updates, seconds = read("seed", seed), read("updates", updates), read("timeout", timeout)
    progress = progress or (lambda share, doing: None)
    settings = {"seed": seed, "updates": updates, "period": meant.target_period}
    run = partial(launching.run, command, _interpreter(python), float(seconds), progress)
    journal = run(settings)
    idle = not (journal.timed_out or _learnt(journal) or "backward" in journal.notes)
    if idle and "optimiser" in journal.notes:
        # It ended before its first update, perhaps because it counts episodes, and ours are short.
        journal = run(settings | {"stretched": True})
    progress(0.9, "judging the updates")
    result = conclude(journal, meant, table)
    given = {"script": command, "python": python and os.fspath(python), "seed": seed}
    return result.model_copy(update=given | {"meta": provenance.meta(began)})


def _command(script: str | os.PathLike[str] | Sequence[str | os.PathLike[str]]) -> list[str]:
    words = [script] if isinstance(script, str | os.PathLike) else script
    command = [os.fspath(word) for word in words]
    if not hasattr(os, "fork"):
        raise InputError("watch needs Linux or macOS; on Windows, run it under WSL")
    if not command or command == ["-m"]:
        raise InputError("name a script: tdcheck watch -- SCRIPT.py [ARGS...], or -- -m MODULE")
    first = Path(command[0])
    if first.name.startswith("python") and first.suffix != ".py":
        raise InputError(f"{first} is not a script; name the interpreter with --python")
    if command[0] != "-m" and not first.is_file():
        raise InputError(f"there is no file {first} (looked from {Path.cwd()})")
    return command


def _interpreter(python: str | os.PathLike[str] | None) -> str:
    found = shutil.which(python or sys.executable)
    if found is None:
        raise InputError(f"cannot run the Python {python}: there is no such program")
    return os.path.abspath(found)  # Links stay, as they are what makes a virtual environment.


def _discount(given: Given) -> float:
    if not 0 <= (discount := rational(given)) <= 1:
        raise InputError(f"--discount must lie between 0 and 1, not {given}")
    return float(discount)


def _learnt(journal: Journal) -> bool:
    return any(isinstance(entry, Update) for entry in journal.learner)


def _why_nothing(journal: Journal, stepped: bool) -> str:
    notes = journal.notes
    libraries = notes.get("library", [])
    if "started" not in notes:
        return "The recorder did not start in that Python, which may ignore PYTHONPATH."
    if "gym" in libraries and "environment" not in notes:
        return "The script uses the old `gym`, and only Gymnasium's environments can be probed."
    if {"jax", "tensorflow"} & set(libraries) and "backward" not in notes:
        library = "JAX" if "jax" in libraries else "TensorFlow"
        return f"The script uses {library}, and watch sees only PyTorch and tables. {AUDIT}"
    if "environment" not in notes:
        return "The script made no environment with `gymnasium.make` or `make_vec`."
    if not stepped:
        return "The script took no step in its environment."
    if "underivable" in notes:
        return f"The loss could not be differentiated twice: {notes['underivable'][0]}"
    if "backward" not in notes:
        return (
            "The script made no update: it ran no backward pass, and no table learnt. "
            + tables.INTEGERS
        )
    above = ", ".join(notes.get("vector wrapper", []))
    return (
        "No squared, Huber, cross-entropy or quantile loss was seen on a module's output for the "
        "probe's observations. The script may learn no values, or change observations in a way "
        "that watch cannot follow" + (f", as may the wrapper {above}." if above else ".")
    )


def _verdicts(journal: Journal, period: int | None, table: str | None) -> list[Verdict]:
    experience = gather(journal.environments)
    verdicts = []
    if "half precision" in journal.notes:
        return [Verdict(doubts=[HALF_PRECISION])]
    if experience and _learnt(journal):
        since = max(journal.notes.get("scaled", [0]))
        verdicts = networks.judge(journal.learner, experience, period, since)
    elif experience and "backward" not in journal.notes:
        verdicts = tables.judge(journal.learner, experience, table)
    copies = journal.notes.get("self-copy", [])
    for verdict in verdicts:
        if "stochastic actor" in journal.notes and verdict.found.family in ("ddpg", "td3"):
            name, rest = verdict.found.description.split(",", 1)
            verdict.amend(description=f"{name} with a stochastic actor and no entropy term,{rest}")
        if len(copies) > 1 and following.NO_TARGET in verdict.conventions:
            extent = f"A network's parameters are copied onto themselves, {len(copies):,} times."
            verdict.conventions.remove(following.NO_TARGET)
            verdict.findings.append(following.no_target_network(extent))
    for verdict in verdicts if "masked" in journal.notes else ():
        if any(finding.fault in ("action-not-taken", "some-steps") for finding in verdict.findings):
            return [
                Verdict(doubts=["The script reads an action mask, which watch does not follow."])
            ]
    return verdicts or [Verdict(doubts=[_why_nothing(journal, experience is not None)])]


def _differences(verdict: Verdict, meant: Found) -> Iterator[Finding]:
    """A number differs from the estimate only if some right row would be wrong with it.

    A method of one step has λ = 0, and one with n steps cannot be told λ.
    """
    account, found = verdict.account, verdict.found
    if account is None or account.reading.faulty:
        return

    def excluded(**number: Any) -> bool:
        other = Account(account.rows, replace(account.reading, **number))
        return bool((other.wrong & account.comparison.fits).any())

    def differing(name: str, wanted: float, actual: float) -> Finding:
        extent = f"It has {actual:.7g} for {name}, and {wanted:.7g} was meant."
        return finding("not-as-meant", extent, name, wanted, actual)

    if meant.family == found.family and verdict.variant:
        yield verdict.variant
    alike = meant.family in (None, found.family) or {meant.family, found.family} == {"ppo", "a2c"}
    if (meant.family, found.family) == ("sarsa", "q-learning"):  # The same, if it never explores.
        sarsa = next(b for b in bootstraps.of_values(account.rows) if b.name == "sarsa")
        alike = not excluded(bootstrap=sarsa)
    if not alike:
        what = f"the number of updates that are those of {meant.family}"
        extent = f"It is {found.family}, and {meant.family} was meant."
        yield finding("not-as-meant", extent, what, verdict.updates, 0)
    if meant.discount is not None and excluded(discount=meant.discount):
        yield differing("the discount γ", meant.discount, account.reading.discount)
    if meant.n_step and found.n_step and meant.n_step != found.n_step:
        yield differing("the number of steps n", meant.n_step, found.n_step)
    if meant.lam is not None and (found.lam is not None or found.n_step == 1):
        lam = found.lam or 0.0
        if account.reading.n is None:
            differs = excluded(lam=meant.lam)
        else:
            differs = abs(meant.lam - lam) > verdict.lam_bound
        if differs:
            yield differing("λ", meant.lam, lam)


def _inapplicable(verdict: Verdict, meant: Found, table: str | None) -> Iterator[str]:
    """An option that could not be checked must not pass as met."""
    if verdict.account is None:
        return
    tabular = verdict.account.rows.tabular
    for name, given, applies in (
        ("--n-step", meant.n_step, verdict.found.n_step is not None),
        ("--lambda", meant.lam, verdict.found.lam is not None),
        ("--target-period", meant.target_period, not tabular),
        ("--table", table, tabular),
    ):
        if given is not None and not applies:
            yield f"{name} does not apply to what was found."


def _located(witness: WatchWitness, line: str, mirror: str) -> WatchWitness:
    file, _, number = line.replace(mirror, "").rpartition(":")
    if not number.isdecimal():
        return witness
    linecache.checkcache(file)
    code = linecache.getline(file, int(number)).strip()
    near = Path(file).relative_to(Path.cwd()) if Path(file).is_relative_to(Path.cwd()) else file
    return witness.model_copy(update={"line": f"{near}:{number}", "code": code})


def conclude(journal: Journal, meant: Found, table: str | None) -> WatchResult:
    verdicts = _verdicts(journal, meant.target_period, table)
    for verdict in verdicts:
        verdict.findings += _differences(verdict, meant)
    main = min(verdicts, key=lambda verdict: (not verdict.findings, verdict.holds))
    counted = [main] if main.findings else verdicts
    tallies = [
        Tally(kind=same[0].kind, rows=sum(t.rows for t in same), wrong=sum(t.wrong for t in same))
        for same in zip(*(verdict.tallies for verdict in counted if verdict.tallies), strict=True)
    ]
    unchecked = [text for verdict in verdicts for text in verdict.unchecked]
    unchecked += [f"{name}, which was bypassed" for name in journal.notes.get("bypassed", [])]
    unchecked += [
        f"losses that could not be differentiated twice: {error}"
        for error in journal.notes.get("underivable", [])
    ]
    main.doubts += _inapplicable(main, meant, table)
    notices = []
    if journal.timed_out:
        notices.append("time ran out before enough was seen; --timeout allows more")
    if keeper.landlock_version() < 2:
        notices.append(
            "this system cannot stop native code from writing outside the scratch folder"
        )
    rows = sum(tally.rows for tally in tallies)
    result = WatchResult(
        script=[],
        seed=0,
        outcome="holds" if main.holds else "inconclusive",
        reason=" ".join(main.doubts).strip()
        or f"All {rows:,} rows of {main.updates:,} updates are right.",
        found=main.found,
        updates=main.updates,
        tallies=[tally for tally in tallies if tally.rows],
        conventions=list(
            dict.fromkeys(text for verdict in verdicts for text in verdict.conventions)
        ),
        unchecked=[*dict.fromkeys(unchecked), OUT_OF_SCOPE],
        notices=notices,
    )
    if not main.findings:
        return result
    first = main.findings[0]
    refutation = {
        "outcome": "refuted",
        "reason": " ".join(dict.fromkeys(finding.extent for finding in main.findings)),
        "witness": _located(first.witness, main.line, journal.mirror),
        "fault": first.fault,
        "hint": " Also: ".join(dict.fromkeys(HINTS[finding.fault] for finding in main.findings)),
    }
    return result.model_copy(update=refutation)
