from datetime import UTC, datetime, time, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.features.heartbeat.subject import next_slot
from context.clock import in_words
from context.files.seeding import shipped_templates
from context.heartbeat.cadence import Quiet, cadence_in, quiet_in
from context.heartbeat.parsing import MAX_CHARS, parse
from context.heartbeat.plan import MAX_CHECKS, Plan


def checks_in(text):
    return {c.name: c.cooldown and in_words(c.cooldown) for c in parse(text).checks.values()}


@pytest.mark.parametrize(
    "text",
    [
        "",
        shipped_templates()["HEARTBEAT.md"],
        "# HEARTBEAT.md\n\n# Leave this empty to skip checks.\n# - email (every 4h)\n",
        "```markdown\n# Nothing here yet.\n#Add tasks below\n```\n",
        "\ufeff# Heartbeat\r\n## Daily\r\n- [ ]\r\n<!-- edited\r\n- calendar -->\r\n",
        "---\ntitle: Heartbeat\nread_when:\n  - Setting up\n---\nHeartbeat\n=========\n",
        "- [x] Renew the passport\n- ~~Water the fern~~\nIf nothing is due, reply HEARTBEAT_OK.",
    ],
)
def test_a_file_that_is_empty_in_effect_asks_for_nothing(text):
    assert parse(text) == Plan()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "## Daily\n- [ ] Water the fern\n- [x] Read the log\n## Weekly\n* [ ] Test the backup",
            {"Water the fern": "1 d", "Read the log": "1 d", "Test the backup": "7 d"},
        ),
        (
            "| Check | Cooldown |\n|---|:-:|\n| **Email** | 4h |\n| `todo_inbox` | 30min |\n"
            "| Kiln | 4 hours |\n| Calendar | off |",
            {"email": "4 h", "todo_inbox": "30 min", "Kiln": "4 h"},
        ),
        (
            "## Disk (every 30 minutes)\n- Look at /srv\n- Warn above 90%",
            {"Disk (every 30 minutes)": "30 min"},
        ),
        (
            "## Checks (every 2h)\n1. Kiln\n   - above 900°?\n2. Tide",
            {"Kiln": "2 h", "Tide": "2 h"},
        ),
        (
            "tasks:\n- name: tide\n  interval: 90m\n  prompt: 'Is it high?'\n\n"
            "- name: inbox\n  interval: 1h\n  prompt: Anything urgent?",
            {"tide": "90 min", "email": "1 h"},
        ),
        (
            "- Check email for anything urgent\n- Email Dana the figures\n- Review projects",
            {"email": None, "Email Dana the figures": None, "projects": None},
        ),
        ("- Check mail, calendar (twice a day)", {"email": "12 h", "calendar": "12 h"}),
        (
            "### 1. Email (cooldown: 4h)\n- Sum it up\n### Calendar — every 6 hours\n- Any soon?\n"
            "### Server\n- **Cooldown:** 30 min\n- Fetch the status\n- Warn if it is down\n"
            "### Tide\nCooldown: 2h\nIs it high?",
            {"email": "4 h", "calendar": "6 h", "Server": "30 min", "Tide": "2 h"},
        ),
        (
            "## Email\n- Only from Ida\n## Tasks\nInterval: 2h\n- Kiln\n- Tide\n  - Cooldown: 1h",
            {"email": None, "Kiln": "2 h", "Tide": "1 h"},
        ),
        (
            "- Anything urgent in my inbox?\n- Check for stalled tasks\n- Never send anything",
            {"email": None, "projects": None},
        ),
        ("Daily\n-----\n- Kiln\n---\n- Tide", {"Kiln": "1 d", "Tide": "1 d"}),
        ("## Каждые 3 часа\n- Печь\n## 每天\n- 潮汐", {"Печь": "3 h", "潮汐": "1 d"}),
    ],
)
def test_code_reads_lists_tables_and_task_blocks(text, expected):
    assert checks_in(text) == expected
    assert not parse(text).prose


def test_rules_reporting_and_what_is_not_understood_are_kept_apart():
    plan = parse(
        "Keep an eye on the harbour webcam now and then.\n"
        "- Quiet hours: 10pm to 6:30am\n- Quiet hours: when I nap\nReport: in one line\n"
        "## Routing\n- #pots → glaze\n- this room -> `projects/site/`\n\n"
        "| Channel | Project |\n|-|-|\n| C0123 | shop |\n\n"
        "| Check | Cooldown |\n|-|-|\n| Kiln | now and then |\n\n"
        "| Port | Owner |\n|-|-|\n| 80 | Ida |"
    )
    assert plan.prose == ["Keep an eye on the harbour webcam now and then."]
    assert (plan.quiet, plan.guidance) == (Quiet(time(22), time(6, 30)), ["Report: in one line"])
    assert set(plan.routes) == {("#pots", "glaze"), ("this room", "site"), ("C0123", "shop")}
    assert plan.unread == [
        "“now and then” as the cooldown of Kiln",
        "The table of Port, Owner",
        "Quiet hours: when I nap",
    ]


def test_what_only_looks_like_a_check_is_not_one_and_an_exact_time_is_not_promised():
    plan = parse(
        "- #pots (C0123) → glaze\n- Don't message me between 22:00 and 7:00\n"
        "## Morning (8am)\n- Weather"
    )
    assert (plan.routes, plan.quiet) == ([("C0123", "glaze")], Quiet(time(22), time(7)))
    assert [(c.name, c.cooldown.days) for c in plan.checks.values()] == [("Weather", 1)]
    assert plan.unread == ["8am for “Weather”: checks drift, so ask me for a reminder"]


def test_a_long_procedure_is_left_for_the_model_and_limits_are_stated():
    steps = "".join(f"{n}. Открой журнал номер {n} и сверь его с прошлым.\n" for n in range(1, 120))
    plan = parse(f"# Порядок\nТихие часы: 00:00–07:00\n{steps}")
    assert (plan.checks, plan.quiet, len(plan.prose)) == ({}, Quiet(time(0), time(7)), 120)
    many = parse("".join(f"- Kiln {n}\n" for n in range(MAX_CHECKS + 1)))
    assert (len(many.checks), many.unread) == (30, ["Kiln 30 (over the limit of 30 checks)"])
    assert "over the limit" in parse("- a\n" * MAX_CHARS).unread[0]


@pytest.mark.parametrize(
    ("text", "length"),
    [
        ("Every 4 hours, see if a deadline is near.", "4 h"),
        ("every two days", "2 d"),
        ("2-4 times per day", "12 h"),
        ("Kiln: 1.5h", "90 min"),
        ("every 1h 30m", "90 min"),
        ("每30分钟", "30 min"),
        ("Events in the next 48h", None),
    ],
)
def test_cadences(text, length):
    assert (found := cadence_in(text)) == length or in_words(found) == length


def test_quiet_hours_end_in_the_morning_and_active_hours_are_their_opposite():
    night = datetime(2027, 1, 4, 23, 30, tzinfo=UTC)
    assert Quiet().over(night) == datetime(2027, 1, 5, 8, tzinfo=UTC)
    assert quiet_in("Active hours: 9-17") == Quiet(time(17), time(9))
    assert quiet_in("Quiet hours: none").over(night) == night


PIECES = [
    *("\n", "\n\n", "- ", "  ", "## ", "|", "|-|-|", "[x] ", "<!--", "-->", "```", "tasks:", "---"),
    *("name: ", "interval: ", "every ", "0", "99", "h", "times a day", "email", "->", "#a", ":"),
    *("Quiet hours ", "-", "pm", "(", ")", "**", "Check", "Cooldown", "Channel", "Project", "&"),
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=60).map("".join))
def test_any_text_is_read_and_line_endings_change_nothing(text):
    text = text.replace("\r", "")
    plan = parse(text)
    assert plan == parse(text.replace("\n", "\r\n"))
    assert all(check.name and key == check.key for key, check in plan.checks.items())
    assert parse(f"<!--{text.replace('-->', '')} -->") == Plan()


@given(
    st.dictionaries(st.sampled_from(["Kiln", "Tide", "email", "Печь"]), st.integers(1, 9_999)),
    st.sampled_from(
        [
            ("", "- {} (every {} minutes)"),
            ("", "* [x] **{}**: {}min"),
            ("| Check | Cooldown |\n|--|--|", "| {} | {} min |"),
            ("tasks:", "  - name: {}\n    interval: {}m"),
        ]
    ),
)
def test_every_form_gives_the_same_cooldowns(minutes, form):
    lines = [form[1].format(*each) for each in minutes.items()]
    cooldowns = [c.cooldown for c in parse("\n".join([form[0], *lines])).checks.values()]
    assert cooldowns == [timedelta(minutes=each) for each in minutes.values()]


def test_beats_are_spread_over_the_interval():
    now, interval = datetime(2027, 1, 4, tzinfo=UTC), timedelta(minutes=30)
    minutes = [(next_slot(now, interval, each) - now).seconds // 60 for each in range(1, 3_001)]
    assert all(95 <= minutes.count(minute) <= 105 for minute in range(30))
