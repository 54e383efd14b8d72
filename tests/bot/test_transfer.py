from pathlib import Path

import pytest

from tests.harness import cli

ALICE = ("--user", "telegram:1")
FILES = {
    "SOUL.md": "Be brief.\n",
    "USER.md": "- **Name:** Maya\n- **Timezone:** Asia/Tokyo\n",
    "MEMORY.md": "## Pets\n- A dog, Biscuit\n",
    "memory/2020-02-03.md": "- Climbed Fuji\r\n",
    "projects/site/MEMORY.md": "# Site\n- Uses Hugo\n",
    "skills/tea/SKILL.md": "Brew it.\n",
}


def folder(files, name="workspace"):
    for path, text in files.items():
        (file := Path(name, path)).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def contents(name):
    return {str(p.relative_to(name)): p.read_bytes().decode() for p in Path(name).rglob("*.md")}


def test_a_workspace_goes_in_and_comes_out_the_same(home):
    source = folder(FILES | {"BOOTSTRAP.md": "Hello", "memory/heartbeat-state.json": "{}"})
    assert cli("import", source, *ALICE, "--dry-run").status == 0
    assert cli("user", "list", "--json").out.strip() == "[]"

    assert cli("import", source, *ALICE).status == 0
    assert "6 unchanged" in cli("import", source, *ALICE).err
    assert "Fuji" in cli("search", "climbing", *ALICE).out
    assert "Hugo" in cli("search", "hugo", "--project", "site").out
    assert cli("export", "out", *ALICE).status == 0
    assert FILES.items() <= contents("out").items()
    assert "BOOTSTRAP.md" not in contents("out")

    cli("import", "out", "--user", "telegram:2")
    cli("export", "again", "--user", "telegram:2")
    assert contents("again") == contents("out")
    assert "not empty" in cli("export", "out", *ALICE).err


def test_an_import_keeps_what_the_bot_had_learned(home):
    cli("file", "put", "MEMORY.md", *ALICE, stdin="- Likes figs\n")
    for _ in range(2):
        cli("import", folder(FILES | {"MEMORY-INDEX.md": "Pets are first.\n"}), *ALICE)
    assert cli("file", "cat", "MEMORY.md", *ALICE).out == FILES["MEMORY.md"] + "- Likes figs\n"
    assert cli("file", "cat", "memory/imported-index.md", *ALICE).out == "Pets are first.\n"


def test_a_bad_file_is_named_and_the_rest_come_in(home):
    token = "xoxb-1234567890-1234567890-" + "aB3" * 8
    source = folder(FILES | {"IDENTITY.md": "Zoë".encode("cp1252"), "TOOLS.md": f"Use {token}."})
    Path("private.md").write_text("elsewhere")
    Path(source, "memory/link.md").symlink_to(Path("private.md").absolute())
    outcome = cli("import", source, *ALICE)
    assert outcome.status == 1
    assert "IDENTITY.md: It is not UTF-8" in outcome.out
    assert "link.md: it is a link" in outcome.out
    assert cli("file", "cat", "TOOLS.md", *ALICE).out == "Use [secret: SLACK_TOKEN]."


def test_a_shared_persona_is_not_replaced(home):
    cli("agent", "create", "help", "--type", "predefined", "--default")
    assert "skipped   SOUL.md" in cli("import", folder(FILES), *ALICE).out
    assert "Be brief" not in cli("file", "cat", "SOUL.md", *ALICE).out


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (("import", "missing", *ALICE), "does not exist"),
        (("import", "home", *ALICE), "not a workspace"),
        (("export", "out"), "--user"),
        (("user", "erase", "telegram:1"), "--yes"),
        (("file", "put", "MEMORY-INDEX.md", *ALICE), "cannot be written"),
    ],
)
def test_mistakes_get_one_line(home, arguments, reason):
    outcome = cli(*arguments)
    assert outcome.status != 0
    assert reason in outcome.err
    assert outcome.err.count("\n") == 1
