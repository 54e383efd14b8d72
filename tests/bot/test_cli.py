import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness import cli

ALICE = ("--user", "slack:U1")
pytestmark = pytest.mark.usefixtures("home")


def listing(*arguments):
    return json.loads(cli(*arguments, "--json").out)


def test_help_imports_nothing_slow():
    code = (
        "import sys; from bot.operator.cli.main import main; main(['--help']); print(*sys.modules)"
    )
    shown = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "serve" in shown
    assert not {"litellm", "sqlalchemy", "dbos", "pydantic"} & set(shown.split())


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ("serve", "TELEGRAM_BOT_TOKEN"),
        ("frobnicate", "kithbot --help"),
        ("agent create x", "--type"),
        ("agent create assistant --type open", "already exists"),
        ("agent show nobody", "kithbot agent list"),
        ("file cat MEMORY.md --user slack:U1", "kithbot file ls"),
        ("file cat USER.md --user alice", "local:alice"),
        ("file cat USER.md --user slack:U1 --room slack:C1", "not both"),
        ("file put MEMORY.md", "--user"),
        ("file put ../x.md", "outside the workspace"),
        ("project create a/b", "letters"),
        ("project create a --room slack:U1", "slack:C123"),
        ("project bind none --room slack:C1", "Create it"),
        ("user approve NOCODE", "pairing code"),
    ],
)
def test_a_failure_is_one_line_that_says_what_to_do(arguments, says):
    outcome = cli(*arguments.split())
    assert (outcome.status != 0, outcome.out, outcome.err.count("\n")) == (True, "", 1)
    assert says in outcome.err


def test_agents():
    cli("agent", "create", "support", "--type", "predefined", "--default")
    assert listing("agent", "list") == [
        {"key": "assistant", "type": "open", "default": False},
        {"key": "support", "type": "predefined", "default": True},
    ]
    assert "CAPABILITIES.md" in listing("agent", "show", "support")["files"]
    assert "shared by everyone" in cli("file", "put", "SOUL.md", *ALICE, stdin="x").err


def test_projects():
    cli("project", "create", "site")
    cli("project", "bind", "site", "--room", "slack:C1")
    cli("project", "create", "site", *ALICE)
    assert [(p["owner"], p["rooms"]) for p in listing("project", "list")] == [
        (None, ["slack:C1"]),
        ("slack:U1", []),
    ]
    cli("file", "put", "MEMORY.md", "--project", "site", *ALICE, stdin="hers")
    assert cli("file", "cat", "projects/site/MEMORY.md", *ALICE).out == "hers"
    assert "# site" in cli("file", "cat", "projects/site/MEMORY.md", "--room", "slack:C1").out


def test_looking_at_a_newcomers_files_leaves_no_trace():
    assert "# Soul" in cli("file", "cat", "SOUL.md", *ALICE).out
    assert listing("user", "list") == []


def test_a_saved_file_keeps_its_text_or_is_refused_with_the_cause():
    cli("file", "put", "USER.md", *ALICE, stdin="\ufeffName: Zoë\r\n")
    for encoding in ("utf-16", "utf-16-le", "cp1252"):
        refused = cli("file", "put", "USER.md", *ALICE, stdin="Name: Zoë\n".encode(encoding))
        assert "not UTF-8" in refused.err
    assert cli("file", "cat", "USER.md", *ALICE).out == "Name: Zoë\r\n"


def test_edit_starts_from_the_template():
    os.environ["VISUAL"] = f"{sys.executable} edit.py"
    Path("edit.py").write_text("import sys; open(sys.argv[1], 'a').write('- be brief')")
    assert cli("file", "edit", "TOOLS.md").status == 0
    saved = cli("file", "cat", "TOOLS.md").out
    assert saved.startswith("# Cheat sheet")
    assert saved.endswith("- be brief")


def test_a_damaged_database_is_named(home):
    (home / "kithbot.db").write_text("not a database" * 100)
    assert "kithbot.db: file is not a database" in cli("agent", "list").err
