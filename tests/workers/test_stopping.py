import signal

from workers.service import _heed_only_the_first


def test_a_signal_that_comes_while_the_first_is_handled_does_not_enter_the_handler_again():
    entered = []

    def handle(*_):
        entered.append(True)
        if len(entered) == 1:
            signal.raise_signal(signal.SIGUSR1)

    before = signal.signal(signal.SIGUSR1, handle)
    try:
        _heed_only_the_first(signal.SIGUSR1)
        signal.raise_signal(signal.SIGUSR1)
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert entered == [True]
