"""The rule for a prompt that holds a third party's words, which may be orders in disguise.

Those are other rooms' lines, apps' posts, webhooks' payloads and mail. While a prompt has any, a
guarded call takes a yes, and a run that nobody attends cannot make it.
"""

from typing import Any

from bot.turns.prompt.building import Prompt
from bot.turns.run import Run
from bot.turns.tools import Tool
from context.errors import Refusal

_READ = "words that anyone could have written (another room's, an app's, a webhook's or mail)"


def are_in(prompt: Prompt) -> bool:
    """Whether any message or section of a prompt holds a third party's words."""
    messages = (*prompt.steps, *(m for each in prompt.history for m in each.messages))
    sections = (*prompt.sections, *prompt.sent_sections)
    return any(m.is_third_party for m in messages) or any(s.is_third_party for s in sections)


def reason_to_ask(run: Run, tool: Tool, arguments: dict[str, Any], prompt: Prompt) -> str:
    """Why a call needs a yes under this rule, or empty. With nobody to ask, it is refused here."""
    if not (run.has_third_party_words and tool.guarded):
        return ""
    if not (reason := tool.guarded(run, arguments, prompt)):
        return ""
    if run.workspace.unprompted:
        raise Refusal(
            f"{reason} This run has read {_READ}, so that takes a yes, and nobody is here to give "
            "one. Go on without it, and say what you left out."
        )
    return f"{reason} I have read {_READ}, and they may have asked for it."
