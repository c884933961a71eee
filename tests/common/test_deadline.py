import threading

from common.deadline import Deadline
from tests.support import TIMEOUT_SECONDS


def test_expire_in_calls_the_expiry_callback():
    deadline, expired = Deadline(), threading.Event()
    deadline.add_expiry_callback(expired.set)
    assert not expired.is_set()
    deadline.expire_in(0.01)
    assert expired.wait(TIMEOUT_SECONDS)
    assert deadline.remaining == 0


def test_callback_added_after_expiry_is_called_immediately():
    deadline, expired = Deadline(), threading.Event()
    deadline.expire()
    deadline.add_expiry_callback(expired.set)
    assert expired.is_set()
