"""The `kithbot eval` command, which tests whether a model can run the bot."""

import json
import textwrap
from collections.abc import Sequence
from dataclasses import asdict
from fnmatch import fnmatchcase

import click

from bot.app import connected
from bot.model import embedded
from bot.operator.cli.common import json_option, remark, run, transact
from bot.operator.cli.launch import check_model, prepare
from bot.operator.evaluation import scenarios
from bot.operator.evaluation.playing import Outcome, Player, Recorder
from bot.operator.evaluation.scenarios import Scenario
from bot.operator.evaluation.scratch import AgentCopy, SetClock, scratch_bot
from bot.operator.evaluation.summary import GOOD_ENOUGH, Summary, summarise
from bot.settings import Settings
from context.errors import Refusal
from context.text import printable


@click.command("eval")
@click.argument("files", nargs=-1, metavar="[FILE]...")
@click.option("--agent", metavar="KEY", help="Play them with a copy of this agent.")
@click.option(
    "--only", metavar="PATTERN", help="Only scenarios whose names match, such as 'reminder-*'."
)
@json_option
def evaluate(files: tuple[str, ...], agent: str | None, only: str | None, as_json: bool) -> None:
    """Play scenarios on the configured model, and judge by what was stored and sent.

    It works in a scratch database. With no FILE it plays the shipped scenarios; `tuning` and
    `held-out` name their two sets.
    """
    settings = prepare("WARNING")
    chosen = [each for each in scenarios.load(files) if fnmatchcase(each.name, only or "*")]
    if not chosen:
        raise Refusal(f"No scenario's name matches {only!r}.")
    copy = transact(lambda tx: AgentCopy.read(tx, agent), keep=False) if agent else None
    if copy and copy.agent.options.model:
        settings = settings.model_copy(update={"model": copy.agent.options.model})
    check_model(settings)
    summary, outcomes = run(_play_all(settings, copy, chosen, show_failures=not as_json))
    if as_json:
        results = [{"passed": not outcome.problems, **asdict(outcome)} for outcome in outcomes]
        whole = asdict(summary) | {"scenarios": results}
        click.echo(json.dumps(whole, ensure_ascii=False, indent=2))
    else:
        _show_summary(summary)
    if not summary.is_good_enough:
        raise Refusal(f"Fewer than {GOOD_ENOUGH:.0%} of the scenarios passed.")


async def _play_all(
    settings: Settings, copy: AgentCopy | None, chosen: Sequence[Scenario], *, show_failures: bool
) -> tuple[Summary, list[Outcome]]:
    model = settings.model or embedded.DEFAULT_MODEL
    clock, recorder, outcomes = SetClock(settings.zone), Recorder(), list[Outcome]()
    async with scratch_bot(settings, clock, copy) as services, connected(services, [recorder]):
        await recorder.ready()
        await services.gateway.warm_up()
        for number, scenario in enumerate(chosen, 1):
            outcome = await Player(services, recorder, clock).play(scenario)
            if outcome.is_unanswered:
                passed = sum(not each.problems for each in outcomes)
                so_far = f", after {passed} of {len(outcomes)} had passed" * bool(outcomes)
                raise Refusal(f"{model} gave no answer{so_far}. `kithbot doctor` says why.")
            outcomes.append(outcome)
            mark = "FAIL" if outcome.problems else "ok  "
            remark(f"[{number}/{len(chosen)}] {mark} {printable(scenario.name)}")
            if outcome.problems and show_failures:
                _show_failure(outcome)
        return summarise(model, outcomes, guided=services.gateway.is_guided(model)), outcomes


def _show_failure(outcome: Outcome) -> None:
    lines = list(outcome.problems)
    for step in outcome.transcript:
        calls = (f"call: {call}" for call in step.calls)
        lines += [f"> {step.said}", *calls, step.reply or "(no reply)"]
    shown = "\n".join(map(printable, "\n".join(lines).splitlines()))
    click.echo(f"{printable(outcome.name)}:\n{textwrap.indent(shown, '    ')}\n")


def _show_summary(summary: Summary) -> None:
    cost = f"${summary.usd:.4f}" if summary.usd else "no known cost"
    mode = ", guided" * summary.guided
    click.echo(
        f"{summary.model}{mode}: {summary.passed} of {summary.total} passed.\n"
        f"{summary.calls:,} calls, {summary.tokens:,} tokens, {cost}.\n"
        f"The first reply took {summary.first_seconds:.1f} s. After it, the median took "
        f"{summary.median_seconds:.1f} s and the slowest {summary.slowest_seconds:.1f} s.\n"
        f"{summary.advice}"
    )
