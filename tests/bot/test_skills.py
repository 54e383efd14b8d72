import pytest

from context.files.skills import Skill, describe
from tests.fakes.model import call
from tests.fakes.team import with_project


async def test_each_audience_gets_its_own_list_and_a_body_only_on_demand(telegram, model, launch):
    bot = await with_project(launch, telegram)
    owners = {"common": (), "mine": ("--user", "telegram:1"), "ours": ("--project", "site")}
    for name, whose in owners.items():
        text = f"---\nname: {name}\ndescription: About {name}\n---\nBODY of {name}\n"
        await bot.cli("file", "put", f"skills/{name}/SKILL.md", *whose, stdin=text)

    def listed(request):
        assert "BODY" not in request.system + request.said
        return [name for name in owners if f"About {name}" in request.system]

    model.will(call("memory_get", path="skills/mine/SKILL.md"))
    await bot.ask(1, "hello")
    assert listed(model.last) == ["common", "mine"]
    assert "BODY of mine" in model.last.results[0]
    await bot.ask(2, "hello")
    assert listed(model.last) == ["common"]

    paths = ["projects/site/skills/ours/SKILL.md", "skills/common/SKILL.md", "skills/mine/SKILL.md"]
    model.will(*(call("memory_get", path=path) for path in paths), purpose="task")
    await bot.ask(1, "/task Deploy", room=1)
    last = model.seen("task")[-1]
    assert listed(last) == ["common", "ours"]
    assert ["BODY" in result for result in last.results] == [True, True, False]


@pytest.mark.parametrize(
    "text",
    [
        "---\r\nname: deploy\r\ndescription: 'Use when: shipping'\r\n---\r\nBody",
        "---\nName: deploy\ndescription: Use when: shipping\n---\nBody",
        "---\ndescription: >\n  Use when:\n  shipping\nmetadata: {a: [1]}\n---",
        "# Deploy\n\nUse when: shipping\n",
    ],
)
def test_skills_as_people_write_them(text):
    assert describe("skills/deploy/SKILL.md", text) == Skill("deploy", "Use when: shipping")
