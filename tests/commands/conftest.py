from pathlib import Path

import pytest

from tests.datasets import layouts


@pytest.fixture(scope="session")
def small_run(tmp_path_factory):
    """The flags of a run of a few steps, without its --workdir."""
    videos = layouts.class_folders(tmp_path_factory.mktemp("videos"), videos=8)
    return [f"--config={Path(__file__).parent / 'small_config.py'}", f"--config.data.root={videos}"]
