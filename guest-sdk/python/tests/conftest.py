import sys
from pathlib import Path

import pytest

SDK = Path(__file__).parent.parent
sys.path[:0] = [str(SDK), str(SDK / "builder"), str(SDK / "component")]


@pytest.fixture(autouse=True)
def host(monkeypatch):
    from fake import FakeHost

    fake = FakeHost()
    monkeypatch.setattr("arashi.host.connected", fake)
    return fake
