import pytest

from pbslife.delivery import workers
from pbslife.delivery.webhooks import sender
from tests.support.receiver import Receiver


@pytest.fixture
def receiver():
    with Receiver() as started:
        yield started


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(sender, "FIRST_BACKOFF_SECONDS", 0.01)
    monkeypatch.setattr(sender, "SAVE_SECONDS", 0.05)
    monkeypatch.setattr(workers, "POLL_SECONDS", 0.02)
    monkeypatch.setattr(workers, "LOCK_RETRY_SECONDS", 0.02)
    monkeypatch.setattr(workers, "STOP_SECONDS", 0.5)
