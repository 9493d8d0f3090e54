"""Every workflow in the README and the manual is valid, and so is every part of one."""

import re
from pathlib import Path

import pytest

from raftline.workflow import Task, Workflow, document, load

ROOT = Path(__file__).parents[2]
BLOCKS = [
    pytest.param(text, id=f"{page.name}-{number}")
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    for number, text in enumerate(re.findall(r"^```yaml\n(.*?)^```", page.read_text(), re.M | re.S), 1)
]


@pytest.mark.parametrize("text", BLOCKS)
def test_the_block_is_valid(text, tmp_path):
    file = tmp_path / "workflow.yaml"
    keys = set(re.findall(r"^([\w-]+):", text, re.M))
    if keys & {"tasks", "phases"}:
        for name in re.findall(r"\w[\w/-]*\.(?:py|sh|jar|zip|sql|csv)\b", text):
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text("SELECT 1")
        file.write_text(text)
        assert load(file).phases
    elif keys <= Workflow.model_fields.keys():
        file.write_text(text + "tasks: {a: {command: 'true'}}\n")
        assert load(file).phases
    elif keys <= Task.model_fields.keys():
        for line in text.splitlines():
            Task.model_validate(document.parse(f"{line}\ncommand: 'true'", file))
    else:
        for task in document.parse(text, file).values():
            Task.model_validate(task)
