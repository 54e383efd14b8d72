"""The docs list exactly what the code has."""

import re
from pathlib import Path

import click

from bot.features.registry import FEATURES
from bot.operator.cli.main import kithbot
from bot.settings import Settings

ROOT = Path(__file__).parent.parent
REFERENCE = (ROOT / "docs/commands.md").read_text()


def test_the_example_env_lists_every_setting_with_its_default():
    text = (ROOT / ".env.example").read_text()
    listed = dict(re.findall(r"^(?:# )?((?:KITHBOT|SLACK|TELEGRAM)_\w+)=(.*)$", text, re.MULTILINE))
    assert set(listed) == {field.alias for field in Settings.model_fields.values()}
    assert Settings.parse(listed) == Settings.parse({})


def test_every_chat_command_and_tool_is_documented():
    for command in FEATURES.commands.values():
        usage = f"{command.name} {command.usage}".strip().replace("|", "\\|")
        assert f"| `{usage}` | {command.summary}" in REFERENCE
    for tool in FEATURES.tools:
        arguments = ", ".join(tool.schema["function"]["parameters"]["properties"])
        assert f"`{tool.name}({arguments})`" in REFERENCE


def test_every_command_line_is_documented():
    context = click.Context(kithbot)
    for name in kithbot.list_commands(context):
        for action in getattr(kithbot.get_command(context, name), "commands", [""]):
            assert f"`kithbot {name} {action}".strip() in REFERENCE


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
