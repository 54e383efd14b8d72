"""An invented workspace with the shapes that real ones have."""

import gzip
import json
from pathlib import Path

BOM = b"\xef\xbb\xbf"
JOBS = [
    {
        "name": "Brief",
        "enabled": True,
        "schedule": {"kind": "cron", "expr": "0 7 * * *", "tz": "Europe/Lisbon"},
        "payload": {"kind": "agentTurn", "message": "Sum up the news"},
    },
    {
        "name": "Tides",
        "enabled": False,
        "schedule": {"kind": "every", "everyMs": 7_200_000, "anchorMs": 1_700_000_000_000},
        "payload": {"kind": "systemEvent", "text": "Look up the tides"},
    },
    {"schedule": {"kind": "at", "at": "2090-01-02T03:04:00"}, "payload": {"message": "Renew"}},
]
FILES = {
    "SOUL.md": BOM + b"Be brief.\r\n",
    "USER.md": "- **Name:** Maya\n- **Timezone:** Asia/Tokyo (JST)\n",
    "HEARTBEAT.md": "- Check email (every 4 hours)\n- Look at the weather (every 6 hours)\n",
    "memory.md": "## Pets\n<!-- tidy this -->\n- A dog, Biscuit",
    "memory/2020-02-03.md": "- Climbed Fuji\r\n",
    "memory/2020-02-03.md.gz": gzip.compress(b"- Soaked in an onsen\n", mtime=77),
    "memory/2020-02-04-0930.md": "",
    "memory/2020-02-05_ferry.compressed.md": "- Took the ferry\n",
    "memory/archive/2020/2020-02-06-旅行.md": "- Ate udon\n",
    "memory/recipes.md": "- Miso needs dashi\n",
    "memory/projects/Tea Shop (old).md": "# Tea\n- Sells sencha\n",
    "memory/projects/site.md": "- Once used Jekyll\n",
    "memory/projects/README.md": "One file a project.\n",
    "projects/Site/MEMORY.md": "# Site\n- Uses Hugo\n",
    "skills/tea/SKILL.md": "---\nname: tea\ndescription: Use when brewing\n---\nBrew it.\n",
    "cron/jobs.json": json.dumps({"version": 1, "jobs": JOBS}),
}


def folder(files, name="workspace"):
    for path, data in as_bytes(files).items():
        (file := Path(name, path)).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)
    return name


def as_bytes(files):
    return {
        path: data if isinstance(data, bytes) else data.encode() for path, data in files.items()
    }


def contents(name):
    return {str(p.relative_to(name)): p.read_bytes() for p in Path(name).rglob("*") if p.is_file()}
