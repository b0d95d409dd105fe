import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from nextcart.settings.layers import load_settings

CHECKOUT = Path(__file__).parents[1]
PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]


def test_the_configuration_page_is_current():
    printed = subprocess.run(
        [sys.executable, CHECKOUT / "docs/configuration.py"], capture_output=True, check=True
    ).stdout
    assert printed == (CHECKOUT / "docs/configuration.md").read_bytes(), "run: make docs"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_settings_load(page):
    for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text()):
        assert (page.parent / target).exists()
    for example in re.findall(r"```toml\n(.*?)```", page.read_text(), re.DOTALL):
        assert load_settings("default", tomllib.loads(example)) != load_settings()
